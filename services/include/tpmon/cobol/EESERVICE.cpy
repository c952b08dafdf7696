      *> A service's LINKAGE SECTION:
      *>   PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
      *>                            EE-TRNINF.
      *> Only the first EE-IN-LEN bytes of EE-IN exist.
       01  EE-IN                   PIC X(8388608).
       01  EE-IN-LEN               BINARY-C-LONG UNSIGNED.
       01  EE-OUT                  PIC X(8388608).
       01  EE-OUT-LEN              BINARY-C-LONG UNSIGNED.
      *> Each pointer is NULL or leads to text that ends in X'00';
      *> FUNCTION CONTENT-OF reads it.
       01  EE-TRNINF.
           05  EE-SERVICE          POINTER.
           05  EE-SERVICE-GROUP    POINTER.
           05  EE-QUEUE            POINTER.
           05  EE-ID               BINARY-DOUBLE.
           05  EE-SEQ              BINARY-C-LONG UNSIGNED.
           05  EE-KEY              POINTER.
           05  EE-DEDUP            POINTER.
           05  EE-CORRELATION-ID   POINTER.
           05  EE-REPLY-TO         POINTER.
           05  EE-SENDER           POINTER.
           05  EE-PUT-AT           BINARY-DOUBLE.
           05  EE-ATTEMPT          BINARY-C-LONG.
           05  EE-JOB              POINTER.
           05  EE-RECORD           BINARY-DOUBLE.
           05  EE-TOPIC            POINTER.
