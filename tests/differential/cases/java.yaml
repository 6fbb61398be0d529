defaults:
  needs: javac
  directory: ~/work/java

mvn -o test, with a warm cache:
  needs: mvn ~/.m2/repository
  run: mvn -o -B test
  expect: ["Tests run: 1, Failures: 0", BUILD SUCCESS]
  varies: target/surefire-reports

javac, jar and java:
  files:
    Main.java: |
      public class Main {
          public static void main(String[] arguments) throws Exception {
              java.io.File.createTempFile("java", null).delete();
              System.out.println(System.getProperty("user.home") + " " + new ProcessBuilder("true").start().waitFor());
              System.out.println(java.net.InetAddress.getLocalHost().isLoopbackAddress());
          }
      }
  run: |
    javac -J-XX:TieredStopAtLevel=1 Main.java
    jar cfe main.jar Main Main.class
    java -jar main.jar
  expect: /home/ada 0
  varies: main.jar

JAVA_HOME and JAVA_TOOL_OPTIONS:
  setup: export JAVA_HOME=$(dirname "$(dirname "$(realpath "$(command -v javac)")")") JAVA_TOOL_OPTIONS=-Xmx64m
  run: $JAVA_HOME/bin/java -version
  expect: "Picked up JAVA_TOOL_OPTIONS: -Xmx64m"
