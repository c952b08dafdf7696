// Sends to Q, receives it all, asks a service and is refused an address. Prints what it saw.
const container = require('rhea');
const {once} = require('node:events');

async function main() {
  const count = 1500;
  const connection = container.connect({
    host: '127.0.0.1', port: Number(process.argv[2]), hostname: 'APP', username: 'app', password: 'app-secret',
    idle_time_out: 60000, reconnect: false,
  });
  const sender = connection.open_sender('Q');
  for (let n = 0; n < count; n++) {
    if (!sender.sendable()) await once(sender, 'sendable');
    sender.send({body: {n}, durable: true});
  }

  const received = [];
  const receiver = connection.open_receiver('Q');
  await new Promise((done) => receiver.on('message', ({message}) => received.push(message.body) === count && done()));

  const replies = connection.open_receiver({source: {dynamic: true}});
  await once(replies, 'receiver_open');
  const service = connection.open_sender('UPPER');
  await once(service, 'sendable');
  service.send({body: 'hello', reply_to: replies.source.address, correlation_id: 'r-1'});
  const [{message}] = await once(replies, 'message');

  const absent = connection.open_sender('ABSENT');
  await once(absent, 'sender_error');
  connection.close();
  await once(connection, 'connection_close');
  console.log(JSON.stringify({received, reply: [message.body, message.correlation_id], refusal: absent.error.info['reason-code']}));
}

main();
