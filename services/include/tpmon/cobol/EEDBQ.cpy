      *> CALL 'CBLEEDBQ' USING EEDBQ message [key]   (MSGPUT)
      *> CALL 'CBLEEDBQ' USING EEDBQ message         (MSGGET)
      *> CALL 'CBLEEDBQ' USING EEDBQ EEDBQ-INFO      (INQUIRE)
      *> CALL 'CBLEEDBQ' USING EEDBQ                 (STOP, RESTART)
      *> CALL 'CBLEEDBQ' USING EEDBQ name value      (GETPROP, SETPROP)
      *> SETTIMER and CANTIMER are described in EETIMER.
      *> A message is a PIC 9(9) COMP length, then the data.
       01  EEDBQ.
           05  EEDBQ-REQUEST       PIC X(8).
               88  EEDBQ-MSGPUT        VALUE 'MSGPUT  '.
               88  EEDBQ-MSGGET        VALUE 'MSGGET  '.
               88  EEDBQ-STOP          VALUE 'STOP    '.
               88  EEDBQ-RESTART       VALUE 'RESTART '.
               88  EEDBQ-INQUIRE       VALUE 'INQUIRE '.
               88  EEDBQ-GETPROP       VALUE 'GETPROP '.
               88  EEDBQ-SETPROP       VALUE 'SETPROP '.
               88  EEDBQ-SETTIMER      VALUE 'SETTIMER'.
               88  EEDBQ-CANTIMER      VALUE 'CANTIMER'.
           05  EEDBQ-STATUS        PIC X(5).
               88  EEDBQ-OK            VALUE '00000'.
               88  EEDBQ-NO-MESSAGE    VALUE '00011'.
               88  EEDBQ-NO-PROPERTY   VALUE '00011'.
               88  EEDBQ-NO-TIMER      VALUE '00011'.
               88  EEDBQ-DUPLICATE     VALUE '00014'.
           05  FILLER              PIC X(3).
           05  EEDBQ-KIND          PIC S9(9) COMP VALUE 0.
               88  EEDBQ-TO-QUEUE      VALUE 0.
               88  EEDBQ-TO-GROUP      VALUE 1.
               88  EEDBQ-TO-TOPIC      VALUE 2.
           05  EEDBQ-NAME          PIC X(32).
       01  EEDBQ-INFO.
           05  EEDBQ-SERVICE       PIC X(32).
           05  EEDBQ-GROUP         PIC X(32).
           05  EEDBQ-READER        PIC X(32).
      *> 1 is read-stopped, 2 is write-inhibited, 3 is both.
           05  EEDBQ-STATE         PIC 9(18) COMP.
           05  EEDBQ-WRITE-SEQ     PIC 9(18) COMP.
           05  EEDBQ-READ-SEQ      PIC 9(18) COMP.
           05  EEDBQ-CAPACITY      PIC 9(18) COMP.
           05  EEDBQ-UNREAD        PIC 9(18) COMP.
