// A service in Java, with no library of tpmon's: docs/protocol.md describes what it speaks.
//
//   service: {command: [java, -cp, /usr/share/java/postgresql.jar, Greeter.java]}

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

public final class Greeter {
  /** Runs once for each message, and returns the reply. TP100 is the code of a reject. */
  static byte[] greet(Connection connection, ResultSet message) throws SQLException {
    String name = new String(message.getBytes("body"), StandardCharsets.UTF_8);
    if (name.equals("nobody")) throw new SQLException("nobody cannot be greeted", "TP100");
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO hello.greeted VALUES (?)")) {
      insert.setString(1, name);
      insert.execute();
    }
    return ("Hello, " + name + "!").getBytes(StandardCharsets.UTF_8);
  }

  static final ConcurrentLinkedDeque<Connection> IDLE = new ConcurrentLinkedDeque<>();

  /** JDBC reaches a server only over TCP. */
  static Connection connect() throws SQLException {
    Map<String, String> given = System.getenv();
    Properties login = new Properties();
    for (String name : List.of("user", "password", "sslmode", "sslrootcert", "options")) {
      String value = given.get("PG" + name.toUpperCase(java.util.Locale.ROOT));
      if (value != null) login.put(name, value);
    }
    Connection connection = DriverManager.getConnection(
        "jdbc:postgresql://%s:%s/%s".formatted(given.get("PGHOST"), given.get("PGPORT"), given.get("PGDATABASE")), login);
    try (Statement statement = connection.createStatement()) {
      statement.execute("SET default_transaction_read_only = on");
    }
    return connection;
  }

  static String attempt(String opening) {
    String step = "begin";
    int place = 0;
    List<byte[]> replies = new ArrayList<>();
    Connection connection = IDLE.pollLast();
    try {
      if (connection == null) connection = connect();
      try (Statement statement = connection.createStatement();
          PreparedStatement trace = connection.prepareStatement("SELECT dbq.continue_trace(?::jsonb)");
          PreparedStatement send = connection.prepareStatement("SELECT dbq.send_replies(?)")) {
        for (boolean hasRows = statement.execute(opening); !hasRows; ) hasRows = statement.getMoreResults();
        step = "handler";
        for (ResultSet message = statement.getResultSet(); message.next(); ) {
          trace.setString(1, message.getString("trace_context"));
          trace.execute();
          byte[] reply = greet(connection, message);
          if (message.getBoolean("wants_reply")) replies.add(reply);
          place++;
        }
        step = "commit";
        place = 0;
        send.setObject(1, replies.toArray(new byte[0][]));
        if (!replies.isEmpty()) send.execute();
        statement.execute("CLOSE dbq_attempt; COMMIT");
      }
      IDLE.add(connection);
      return "committed";
    } catch (SQLException | RuntimeException error) {
      String code = error instanceof SQLException sql && sql.getSQLState() != null ? sql.getSQLState() : "-";
      try {
        // That rolls back.
        if (connection != null) connection.close();
      } catch (SQLException lost) {
        code = "08006";
      }
      return "failed %s %d %s - %.1000s".formatted(step, place, code, String.valueOf(error.getMessage()).replaceAll("\\s+", " "));
    }
  }

  static synchronized void say(SocketChannel monitor, String line) {
    try {
      monitor.write(ByteBuffer.wrap((line + "\n").getBytes(StandardCharsets.UTF_8)));
    } catch (IOException gone) {
      System.exit(1);
    }
  }

  public static void main(String[] arguments) throws IOException, SQLException {
    SocketChannel monitor = (SocketChannel) System.inheritedChannel();
    BufferedReader requests = new BufferedReader(Channels.newReader(monitor, StandardCharsets.UTF_8));
    ExecutorService threads = Executors.newCachedThreadPool();
    IDLE.add(connect());
    say(monitor, "ready 1");
    for (String line; (line = requests.readLine()) != null; ) {
      String[] request = line.split(" ", 2);
      threads.execute(() -> say(monitor, request[0] + " " + attempt(request[1])));
    }
    threads.shutdown();
  }
}
