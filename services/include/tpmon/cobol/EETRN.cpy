      *> CALL 'CBLEETRN' USING EETRN
      *> For REJECT, RETRY and HOLD, a second argument has the reason.
       01  EETRN.
           05  EETRN-REQUEST       PIC X(8).
               88  EETRN-COMMIT        VALUE 'C-COMMIT'.
               88  EETRN-ROLLBACK      VALUE 'C-ROLL  '.
               88  EETRN-ROLLBACK-MARK VALUE 'ROLLMARK'.
               88  EETRN-REJECT        VALUE 'REJECT  '.
               88  EETRN-RETRY         VALUE 'RETRY   '.
               88  EETRN-HOLD          VALUE 'HOLD    '.
           05  EETRN-STATUS        PIC X(5).
               88  EETRN-OK            VALUE '00000'.
           05  FILLER              PIC X(3).
      *> For C-ROLL: KEEP, KILL, ABRT or PRCS.
           05  EETRN-KIND          PIC X(4).
      *> For C-ROLL, a code for the log. For RETRY, milliseconds.
           05  EETRN-CODE          PIC 9(9) COMP-X.
