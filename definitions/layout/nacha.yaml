# A file of entries for the ACH network of the United States. Amounts are in dollars.
format: fixed
record_length: 94

records:
  file_header:
    role: file_header
    when: {bytes: 1, is: "1"}
    fields:
      origin: {bytes: 14-23}
      file_date: {bytes: 24-29}  # YYMMDD
      file_modifier: {bytes: 34}

  batch_header:
    role: batch_header
    when: {bytes: 1, is: "5"}
    fields:
      company_name: {bytes: 5-20}
      company_id: {bytes: 41-50}
      entry_class: {bytes: 51-53}
      description: {bytes: 54-63}
      effective_date: {bytes: 70-75}  # YYMMDD
      batch_number: {bytes: 88-94}

  international_entry:
    when: [{bytes: 1, is: "6"}, {header: entry_class, is: IAT}]
    include: [company_id, entry_class, description, effective_date, batch_number]
    fields:
      transaction_code: &code
        bytes: 2-3
        one_of: [21, 22, 23, 24, 26, 27, 28, 29, 31, 32, 33, 34, 36, 37, 38, 39,
                 41, 42, 43, 44, 46, 47, 48, 49, 51, 52, 53, 54, 55, 56]
      routing: &routing {bytes: 4-11, type: digits}
      check_digit: &check_digit {bytes: 12, type: digits}
      account_number: {bytes: 40-74}
      account: &account {joins: [routing, account_number]}
      amount: &amount {bytes: 30-39, type: zoned, scale: 2}
      trace_number: &trace {bytes: 80-94}
      # A trace number is unique only within its batch.
      id: &id {joins: [origin, file_date, file_modifier, batch_number, trace_number]}

  corporate_entry:
    when: [{bytes: 1, is: "6"}, {header: entry_class, is: [CTX, ATX, ENR, TRX]}]
    include: &from_batch [company_name, company_id, entry_class, description, effective_date, batch_number]
    fields:
      transaction_code: *code
      routing: *routing
      check_digit: *check_digit
      account_number: {bytes: 13-29}
      account: *account
      amount: *amount
      identification: {bytes: 40-54}
      name: {bytes: 59-74}
      discretionary_data: {bytes: 77-78}
      trace_number: *trace
      id: *id

  name_first_entry:
    when: [{bytes: 1, is: "6"}, {header: entry_class, is: [CIE, MTE]}]
    include: *from_batch
    fields:
      transaction_code: *code
      routing: *routing
      check_digit: *check_digit
      account_number: {bytes: 13-29}
      account: *account
      amount: *amount
      identification: {bytes: 55-76}
      name: {bytes: 40-54}
      discretionary_data: {bytes: 77-78}
      trace_number: *trace
      id: *id

  entry:
    when: {bytes: 1, is: "6"}
    include: *from_batch
    fields:
      transaction_code: *code
      routing: *routing
      check_digit: *check_digit
      account_number: {bytes: 13-29}
      account: *account
      amount: *amount
      identification: {bytes: 40-54}
      name: {bytes: 55-76}
      discretionary_data: {bytes: 77-78}
      trace_number: *trace
      id: *id

  addenda:
    role: addenda
    when: {bytes: 1, is: "7"}
    fields:
      type: {bytes: 2-3}
      information: {bytes: 4-83}

  batch_control:
    role: batch_trailer
    when: {bytes: 1, is: "8"}
    fields:
      entry_count: {bytes: 5-10, type: zoned, counts: [data, addenda]}
      entry_hash: {bytes: 11-20, type: zoned, sums: routing, drops_overflow: true}
      total_debit:
        {bytes: 21-32, type: zoned, scale: 2, sums: amount,
         where: &debits {transaction_code: [26, 27, 28, 29, 36, 37, 38, 39, 46, 47, 48, 49, 55, 56]}}
      total_credit:
        {bytes: 33-44, type: zoned, scale: 2, sums: amount,
         where: &credits {transaction_code: [21, 22, 23, 24, 31, 32, 33, 34, 41, 42, 43, 44, 51, 52, 53, 54]}}

  # It fills the last block of ten records, and must be told apart before the file's control.
  padding:
    role: filler
    when: {bytes: 1-21, is: "999999999999999999999"}

  file_control:
    role: file_trailer
    when: {bytes: 1, is: "9"}
    fields:
      batch_count: {bytes: 2-7, type: zoned, counts: batch_header}
      entry_count: {bytes: 14-21, type: zoned, counts: [data, addenda]}
      entry_hash: {bytes: 22-31, type: zoned, sums: routing, drops_overflow: true}
      total_debit: {bytes: 32-43, type: zoned, scale: 2, sums: amount, where: *debits}
      total_credit: {bytes: 44-55, type: zoned, scale: 2, sums: amount, where: *credits}
