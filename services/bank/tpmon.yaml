name: BANK
database: embedded
setup: [bank.sql, frozen.sql]

groups:
  PAYMENTS:
    queues: [PAY]
    ordering: key              # put with --key-field account, so that an account's orders keep their order
    # Every order updates its branch's row, so batches could only wait for each other. One runs at a time.
    service: {module: ./libbank.so, entry: post, batch: 64, max_transactions: 1}
    # The same service in SQL:
    # service: {sql: bank.post, batch: 64, max_transactions: 1}
    # Taking each batch whole, which is the fastest:
    # service: {module: ./libbank.so, entry: post_all, batch: 500, max_transactions: 1}
    # service: {sql: bank.post_all, batch: 500, max_transactions: 1}
  REPLIES:
    access: user
    queues: [REPLY]
