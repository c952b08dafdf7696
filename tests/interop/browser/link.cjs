// The network between the browser and the console, which a scene can hang or cut.
const { once } = require("node:events");
const net = require("node:net");

exports.Link = class {
  state = "up";
  sockets = new Set();

  static async to(target) {
    const link = new this();
    const server = net.createServer((near) => link.carry(near, target)).listen(0, "127.0.0.1");
    await once(server, "listening");
    link.home = `${target.protocol}//127.0.0.1:${server.address().port}/`;
    return link;
  }

  carry(near, target) {
    if (this.state === "cut") return near.destroy();
    const far = net.connect(Number(target.port), target.hostname);
    for (const [from, to] of [[near, far], [far, near]]) {
      this.sockets.add(from);
      from.on("data", (bytes) => {
        if (from === far && this.doomed === near) return near.destroy();
        if (this.call && bytes.includes(`/api/${this.call}`)) [this.doomed, this.call] = [near, null];
        if (this.state === "up") to.write(bytes);
      });
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  }

  /** The call arrives, and its connection closes in place of the answer. The browser then sends it again. */
  loseNextAnswerTo(call) {
    this.call = call;
  }

  /** A link that is `hung` drops all that is sent, and closes nothing. */
  set(state) {
    if (state !== "hung") for (const socket of this.sockets) socket.destroy();
    this.state = state;
  }
};
