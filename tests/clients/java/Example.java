import java.sql.DriverManager;
import java.sql.SQLException;

class Example {
  public static void main(String[] arguments) throws SQLException {
    // jdbc:postgresql://127.0.0.1:5432/postgres?user=postgres&password=secret
    try (var connection = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
      var statement = connection.createStatement();
      statement.execute("CREATE TABLE people (id serial PRIMARY KEY, name text)");
      var insert = connection.prepareStatement("INSERT INTO people (name) VALUES (?)");
      insert.setString(1, "Ada");
      insert.execute();
      var rows = statement.executeQuery("SELECT id, name FROM people");
      while (rows.next()) System.out.println(rows.getInt("id") + " " + rows.getString("name"));
    }
  }
}
