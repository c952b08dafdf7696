      *> FEES passes its body to service RATE, or "inner" to INNER, and
      *> replies with the answer. The reply's property "amount" is twice
      *> the message's.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. FEES.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY EERPC.
       COPY EEDBQ.
       01  REQUEST.
           05  REQUEST-LENGTH      PIC 9(9) COMP.
           05  REQUEST-DATA        PIC X(40).
       01  ANSWER.
           05  ANSWER-LENGTH       PIC 9(9) COMP.
           05  ANSWER-DATA         PIC X(12).
       01  AMOUNT                  PIC S9(7)V99 COMP-3.
       LINKAGE SECTION.
       COPY EESERVICE.
       PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
                                EE-TRNINF.
           MOVE EE-IN-LEN TO REQUEST-LENGTH
           MOVE EE-IN(1:EE-IN-LEN) TO REQUEST-DATA
           MOVE 'RATE' TO EERPC-SERVICE
           IF REQUEST-DATA = 'inner'
               MOVE 'INNER' TO EERPC-SERVICE
           END-IF
           CALL 'CBLEERPC' USING EERPC REQUEST ANSWER
           IF NOT EERPC-OK
               GOBACK
           END-IF

           SET EEDBQ-GETPROP TO TRUE
           CALL 'CBLEEDBQ' USING EEDBQ 'amount' AMOUNT
           IF EEDBQ-OK
               MULTIPLY 2 BY AMOUNT
               SET EEDBQ-SETPROP TO TRUE
               CALL 'CBLEEDBQ' USING EEDBQ 'amount' AMOUNT
               CALL 'CBLEEDBQ' USING EEDBQ 'code' '007'
           END-IF
           MOVE ANSWER-DATA TO EE-OUT(1:12)
           MOVE ANSWER-LENGTH TO EE-OUT-LEN
           GOBACK.
       END PROGRAM FEES.

       IDENTIFICATION DIVISION.
       PROGRAM-ID. INNER.
       DATA DIVISION.
       LINKAGE SECTION.
       COPY EESERVICE.
       PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
                                EE-TRNINF.
           MOVE 'from INNER' TO EE-OUT(1:10)
           MOVE 10 TO EE-OUT-LEN
           GOBACK.
       END PROGRAM INNER.
