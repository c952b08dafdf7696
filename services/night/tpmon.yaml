name: NIGHT
database: embedded
setup: [night.sql]

groups:
  POSTING:
    queues: [TRANSFERS]
    ordering: key              # one account's transfers keep the file's order, and accounts run side by side
    service: {sql: night.post, batch: 64, max_transactions: 2}
  SETTLEMENT:
    queues: [SETTLE]
    service: {sql: night.settle}
