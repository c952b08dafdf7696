name: HQ
database: embedded
setup: [ledger.sql]

groups:
  POSTINGS:
    queues: [LEDGER]
    service: {sql: deposit}
