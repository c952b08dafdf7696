# The Japanese Bankers Association's file of credit transfers: general, salary and bonus. Amounts are in yen.
format: fixed
record_length: 120
encoding: CP932

records:
  header:
    role: batch_header
    when: {bytes: 1, is: "1"}
    fields:
      # 91, a direct debit, moves money the other way, and so is refused.
      type_code: {bytes: 2-3, one_of: [11, 12, 21, 71, 72]}
      payer_code: {bytes: 5-14}
      payer_name: {bytes: 15-54}
      date: {bytes: 55-58, type: digits}  # MMDD
      payer_bank: {bytes: 59-62, type: digits}
      payer_branch: {bytes: 78-80, type: digits}
      payer_account_type: {bytes: 96}
      payer_account_number: {bytes: 97-103}

  transfer:
    when: {bytes: 1, is: "2"}
    include: [type_code, payer_code, payer_name, date, payer_bank, payer_branch, payer_account_type, payer_account_number]
    fields:
      bank: {bytes: 2-5, type: digits}
      bank_name: {bytes: 6-20}
      branch: {bytes: 21-23, type: digits}
      branch_name: {bytes: 24-38}
      account_type: {bytes: 43}
      account_number: {bytes: 44-50, type: digits}
      account: {joins: [bank, branch, account_type, account_number]}
      name: {bytes: 51-80}
      amount: {bytes: 81-90, type: zoned}
      new_code: {bytes: 91}
      # Two customer codes of ten bytes each, or with an edi_flag of Y one text.
      reference: {bytes: 92-111}
      transfer_type: {bytes: 112}
      edi_flag: {bytes: 113}

  trailer:
    role: batch_trailer
    when: {bytes: 1, is: "8"}
    fields:
      count: {bytes: 2-7, type: zoned, counts: transfer}
      total: {bytes: 8-19, type: zoned, sums: amount}

  end:
    role: file_trailer
    when: {bytes: 1, is: "9"}
