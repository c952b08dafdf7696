      *> Runs once for each message. Its SQL commits together with
      *> the message's removal.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. GREET.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY EETRN.
       COPY EESQL.
       01  REPLY-END               PIC 9(9) COMP.
       LINKAGE SECTION.
       COPY EESERVICE.
       PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
                                EE-TRNINF.
           IF EE-IN-LEN = 0 OR EE-IN(1:EE-IN-LEN) = 'nobody'
               SET EETRN-REJECT TO TRUE
               CALL 'CBLEETRN' USING EETRN 'nobody cannot be greeted'
               GOBACK
           END-IF
           SET EESQL-EXEC TO TRUE
           CALL 'CBLEESQL' USING EESQL
               'INSERT INTO hello.greeted VALUES ($1)'
               EE-IN(1:EE-IN-LEN)
           MOVE 1 TO REPLY-END
           STRING 'Hello, ' EE-IN(1:EE-IN-LEN) '!' DELIMITED BY SIZE
               INTO EE-OUT WITH POINTER REPLY-END
           COMPUTE EE-OUT-LEN = REPLY-END - 1
           GOBACK.
