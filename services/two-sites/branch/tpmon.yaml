name: BRANCH
database: embedded

groups:
  REPLIES:
    access: user
    queues: [RECEIPTS]
