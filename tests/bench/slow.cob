      *> A service that takes 50 ms.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. SLOW.
       DATA DIVISION.
       LINKAGE SECTION.
       COPY EESERVICE.
       PROCEDURE DIVISION USING EE-IN EE-IN-LEN EE-OUT EE-OUT-LEN
                                EE-TRNINF.
           CALL 'CBL_GC_NANOSLEEP' USING 50000000
           GOBACK.
