      *> Does what the first four bytes of its message say, and notes
      *> the outcome in the table effect.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. COBOL-PROBE.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY EETRN.
       COPY EEDBQ.
       COPY EESQL.
       COPY EETIMER.
       01  NOTE-TEXT               PIC X(80).
       01  SHOWN                   PIC 9.
       01  SMALL-MESSAGE.
           05  SMALL-LENGTH        PIC 9(9) COMP.
           05  SMALL-DATA          PIC X(8).
       LINKAGE SECTION.
       COPY EESERVICE.
       PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
                                EE-TRNINF.
           MOVE EE-IN(1:EE-IN-LEN) TO NOTE-TEXT
           PERFORM WRITE-NOTE
           MOVE SPACES TO NOTE-TEXT
           EVALUATE EE-IN(1:4)
           WHEN 'KEEP' WHEN 'KILL' WHEN 'ABRT' WHEN 'PRCS'
               MOVE 'C-ROLL  ' TO EETRN-REQUEST
               MOVE EE-IN(1:4) TO EETRN-KIND
               MOVE 70000 TO EETRN-CODE
               CALL 'CBLEETRN' USING EETRN
               STRING 'kept ' EETRN-STATUS DELIMITED SIZE INTO NOTE-TEXT
           WHEN 'CHAI'
               MOVE 'C-COMMIT' TO EETRN-REQUEST
               CALL 'CBLEETRN' USING EETRN
               STRING 'then ' EETRN-STATUS DELIMITED SIZE INTO NOTE-TEXT
           WHEN 'GROU'
               SET EEDBQ-MSGPUT EEDBQ-TO-GROUP TO TRUE
               MOVE 'USER' TO EEDBQ-NAME
               MOVE 5 TO SMALL-LENGTH
               MOVE 'hello' TO SMALL-DATA
               CALL 'CBLEEDBQ' USING EEDBQ SMALL-MESSAGE 'my-key'
           WHEN 'LONG'
               SET EEDBQ-MSGPUT EEDBQ-TO-QUEUE TO TRUE
               MOVE 'OUT' TO EEDBQ-NAME
               MOVE 9 TO SMALL-LENGTH
               CALL 'CBLEEDBQ' USING EEDBQ SMALL-MESSAGE
           WHEN 'TAKE'
               SET EEDBQ-MSGGET TO TRUE
               MOVE 'OUT' TO EEDBQ-NAME
               MOVE SPACES TO SMALL-DATA
               CALL 'CBLEEDBQ' USING EEDBQ SMALL-MESSAGE
               STRING EEDBQ-STATUS ' ' SMALL-DATA DELIMITED SIZE
                 INTO NOTE-TEXT
           WHEN 'INFO'
               SET EEDBQ-STOP TO TRUE
               MOVE 'OUT' TO EEDBQ-NAME
               CALL 'CBLEEDBQ' USING EEDBQ
               SET EEDBQ-INQUIRE TO TRUE
               CALL 'CBLEEDBQ' USING EEDBQ EEDBQ-INFO
               MOVE EEDBQ-STATE TO SHOWN
               STRING EEDBQ-GROUP DELIMITED SPACE ' ' SHOWN ' from '
                      FUNCTION CONTENT-OF(EE-QUEUE) DELIMITED SIZE
                 INTO NOTE-TEXT
           WHEN 'TIME' WHEN 'WAIT' WHEN 'STOP'
               SET EEDBQ-SETTIMER EEDBQ-TO-QUEUE TO TRUE
               INITIALIZE EETIMER
               MOVE 'OUT' TO EEDBQ-NAME
               MOVE EE-IN(5:1) TO EETIMER-ID
               MOVE 0 TO SMALL-LENGTH
               IF EE-IN(1:4) = 'TIME'
                   MOVE '2099-01-01T09:00+09:00' TO EETIMER-DUE
               ELSE
                   MOVE 3600000 TO EETIMER-AFTER-MS
               END-IF
               IF EE-IN(1:4) = 'STOP'
                   SET EEDBQ-CANTIMER TO TRUE
                   CALL 'CBLEEDBQ' USING EEDBQ EETIMER
               ELSE
                   CALL 'CBLEEDBQ' USING EEDBQ SMALL-MESSAGE EETIMER
               END-IF
               MOVE EEDBQ-STATUS TO NOTE-TEXT
           WHEN 'HALT'
               STOP RUN
           END-EVALUATE
           IF NOTE-TEXT NOT = SPACES
               PERFORM WRITE-NOTE
           END-IF
           GOBACK.
       WRITE-NOTE.
           SET EESQL-EXEC TO TRUE
           CALL 'CBLEESQL' USING EESQL
               'INSERT INTO effect (body) VALUES ($1)' NOTE-TEXT.
