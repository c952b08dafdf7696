      *> CALL 'CBLEESQL' USING EESQL statement value...   (EXEC)
      *> CALL 'CBLEESQL' USING EESQL column...            (FETCH)
      *> A value or a column is text, or a number of any usage.
      *> A number that is not valid or does not fit marks the rollback.
       01  EESQL.
           05  EESQL-REQUEST       PIC X(8).
               88  EESQL-EXEC          VALUE 'EXEC    '.
               88  EESQL-FETCH         VALUE 'FETCH   '.
           05  EESQL-STATUS        PIC X(5).
               88  EESQL-OK            VALUE '00000'.
               88  EESQL-NO-ROW        VALUE '00011'.
               88  EESQL-TRUNCATED     VALUE '00012'.
           05  FILLER              PIC X(3).
      *> Set by EXEC: the rows returned or changed.
           05  EESQL-ROWS          PIC 9(9) COMP.
      *> The row that FETCH reads. EXEC sets it to 1.
           05  EESQL-ROW           PIC 9(9) COMP.
           05  EESQL-STATE         PIC X(5).
