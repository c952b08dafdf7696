// The one client for every broker: amqp_client.cjs send|receive|idle PORT ADDRESS COUNT [IN_FLIGHT|CA_FILE]
// It prints the seconds that the work took, and the sum of the messages' numbers.
const container = require('rhea');
const {once} = require('node:events');
const {readFileSync} = require('node:fs');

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

if (mode === 'idle') idle();
else timed(mode === 'send' ? send : receive);
