      *> CALL 'CBLEERPC' USING EERPC request [reply]
      *> Each is a PIC 9(9) COMP length, then the data.
      *> A reply that does not fit marks the rollback.
       01  EERPC.
           05  EERPC-REQUEST       PIC X(8) VALUE 'CALL    '.
               88  EERPC-CALL          VALUE 'CALL    '.
           05  EERPC-STATUS        PIC X(5).
               88  EERPC-OK            VALUE '00000'.
           05  FILLER              PIC X(3).
           05  EERPC-SERVICE       PIC X(32).
