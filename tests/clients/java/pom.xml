<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>unlatch</groupId>
  <artifactId>clients</artifactId>
  <version>0</version>
  <build>
    <!-- Maven fetches an extension by itself. A dependency would take a plugin and its hundred files. -->
    <extensions>
      <extension>
        <groupId>org.postgresql</groupId>
        <artifactId>postgresql</artifactId>
        <version>42.7.15</version>
      </extension>
    </extensions>
  </build>
</project>
