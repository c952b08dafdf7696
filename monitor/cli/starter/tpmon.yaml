name: HELLO
database: embedded          # a private PostgreSQL in tpmon-data/; or postgresql://USER@HOST/NAME
setup: [{setup}]        # run by `tpmon apply` and `tpmon run` whenever it has changed

groups:
  GREETINGS:
    queues: [HELLO]
    service: {service}
  REPLIES:
    access: user            # no service: read it with `tpmon get` or dbq.get
    queues: [REPLY]
