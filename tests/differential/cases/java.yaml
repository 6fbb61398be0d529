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

a keystore in the project:
  run: |
    keytool -genkeypair -keyalg EC -alias dev -dname CN=dev.test -keystore dev.p12 -storepass changeit 2> /dev/null
    keytool -list -v -keystore dev.p12 -storepass changeit | grep ^Owner
  expect: "Owner: CN=dev.test"
  varies: dev.p12

what a JVM learns of its machine:
  files:
    Look.java: |
      class Look {
          public static void main(String[] arguments) throws Exception {
              System.out.println(java.time.ZoneId.systemDefault() + " " + java.util.Locale.getDefault());
              System.out.println(Runtime.getRuntime().availableProcessors() + " " + System.getProperty("user.name"));
              var trust = javax.net.ssl.TrustManagerFactory.getInstance("PKIX");
              trust.init((java.security.KeyStore) null);
              System.out.println(((javax.net.ssl.X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers().length);
          }
      }
  run: java -XX:TieredStopAtLevel=1 Look.java
  expect: " ada"
