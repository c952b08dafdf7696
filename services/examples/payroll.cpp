// A batch job that marks the salaries due as paid and puts a payment for each, in one transaction of its own.
//
//   g++ -std=c++20 -o payroll payroll.cpp $(pkg-config --cflags --libs tpmon libpqxx libpq)
//   ./payroll postgresql://HOST/DATABASE

#include <iostream>
#include <tpmon/pqxx.hpp>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: payroll DATABASE\n";
    return 2;
  }
  try {
    pqxx::connection connection(argv[1]);
    pqxx::work work(connection);
    const pqxx::result due = work.exec(
        "UPDATE salary SET paid = true WHERE NOT paid"
        " RETURNING account, json_build_object('account', account, 'amount', amount) AS payment");
    for (const auto& row : due) tpmon::put(work, "PAY", row["payment"].c_str(), {.key = row["account"].c_str()});
    work.commit();
    std::cout << "Put " << due.size() << " payments.\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
