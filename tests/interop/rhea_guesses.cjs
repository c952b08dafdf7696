// Tries this many wrong passwords for CLNT1 at once, and ends when each has been refused.
const container = require('rhea');

for (let n = 0; n < Number(process.argv[3]); n++) {
  container.connect({
    host: '127.0.0.1', port: Number(process.argv[2]), hostname: 'SVR.TEST1', username: 'CLNT1', password: `guess-${n}`,
    reconnect: false,
  }).on('connection_error', () => {}).on('disconnected', () => {});
}
