      *> CALL 'CBLEEDBQ' USING EEDBQ message EETIMER [key] (SETTIMER)
      *> CALL 'CBLEEDBQ' USING EEDBQ EETIMER               (CANTIMER)
       01  EETIMER.
      *> The message's dedup id, by which it is cancelled.
           05  EETIMER-ID          PIC X(64) VALUE SPACES.
      *> Give one of these two: a delay, or a time such as
      *> 2027-03-01T09:00:00+09:00.
           05  EETIMER-AFTER-MS    PIC 9(18) COMP VALUE 0.
           05  EETIMER-DUE         PIC X(32) VALUE SPACES.
