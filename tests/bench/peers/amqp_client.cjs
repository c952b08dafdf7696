// The one client for every broker: amqp_client.cjs MODE PORT ADDRESS COUNT [IN_FLIGHT|CA_FILE|BYTES]
// To send or receive, it prints the seconds that the work took, and the sum of the messages' numbers.
const container = require('rhea');
const {once} = require('node:events');
const {readFileSync} = require('node:fs');
const {setTimeout: sleep} = require('node:timers/promises');

const [mode, port, address, countText, extra] = process.argv.slice(2);
const count = Number(countText);

async function connect(options = {}) {
  const connection = container.connect({
    host: '127.0.0.1', port: Number(port), hostname: 'BENCH', username: 'bench', password: 'bench', reconnect: false,
    tcp_no_delay: true, ...options,
  });
  await once(connection, 'connection_open');
  return connection;
}

// The close is timed too, since a broker may answer it only when it has caught up.
async function timed(work) {
  const connection = await connect();
  const started = performance.now();
  const sum = await new Promise((done) => work(connection, done));
  connection.close();
  await once(connection, 'connection_close');
  console.log((performance.now() - started) / 1000, sum);
}

function send(connection, done) {
  const sender = connection.open_sender(address);
  let sent = 0;
  let accepted = 0;
  const more = () => {
    while (sent < count && sent - accepted < Number(extra) && sender.sendable()) {
      sender.send({durable: true, body: container.message.data_section(Buffer.from(String(++sent).padEnd(200)))});
    }
  };
  sender.on('sendable', more);
  sender.on('accepted', () => (++accepted === count ? done(count * (count + 1) / 2) : more()));
  sender.on('rejected', () => process.exit(1));
}

function receive(connection, done) {
  let received = 0;
  let sum = 0;
  connection.open_receiver({source: address, credit_window: 1000}).on('message', ({message}) => {
    sum += Number(message.body.content.toString());
    if (++received === count) setImmediate(done, sum);
  });
}

// Each connection has a receiver waiting on a temporary queue of its own.
async function idle() {
  const tls = extra ? {transport: 'tls', ca: readFileSync(extra), servername: 'BENCH'} : {};
  for (let opened = 0; opened < count; opened++) {
    await once((await connect(tls)).open_receiver({source: {dynamic: true}}), 'receiver_open');
  }
  console.error('connected');
}

// Prints the 99th percentile, in milliseconds, of puts that are 10 ms apart.
async function probe() {
  const connection = await connect();
  const sender = connection.open_sender(address);
  await once(sender, 'sendable');
  const times = [];
  while (times.length < count) {
    const started = performance.now();
    sender.send({durable: true, body: 'x'.repeat(200)});
    await once(sender, 'accepted');
    times.push(performance.now() - started);
    await sleep(10);
  }
  console.log(times.sort((one, other) => one - other)[Math.floor(count * 0.99)]);
  connection.close();
}

// Keeps COUNT messages in flight for ever.
async function flood() {
  const sender = (await connect()).open_sender(address);
  const message = {durable: true, body: container.message.data_section(Buffer.alloc(Number(extra)))};
  let inFlight = 0;
  const more = () => {
    for (; inFlight < count && sender.sendable(); inFlight++) sender.send(message);
  };
  sender.on('sendable', more).on('rejected', () => process.exit(1)).on('accepted', () => {
    inFlight--;
    more();
  });
  await once(sender, 'accepted');
  console.error('begun');
}

// It settles nothing, and with no credit it is sent nothing.
async function hold(credit) {
  await once((await connect()).open_receiver({source: address, credit_window: credit, autoaccept: false}), 'receiver_open');
  console.error('begun');
}

({send: () => timed(send), receive: () => timed(receive), idle, probe, flood, hang: () => hold(0), hoard: () => hold(1000)})[mode]();
