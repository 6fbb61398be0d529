# Debian's Maven artifacts as a mirror, Maven's settings and cache, and the project ~/work/java.
# shellcheck shell=bash
artifacts=/usr/share/maven-repo
needs mvn javac $artifacts/org/apache/maven/plugins/maven-{compiler,resources,surefire}-plugin $artifacts/junit
ln -s $artifacts /srv/www/maven.test
put ~/.m2/settings.xml <<'END'
<settings>
  <mirrors><mirror><id>work</id><mirrorOf>*</mirrorOf><url>http://maven.test/</url></mirror></mirrors>
  <servers><server><id>work</id><username>ada</username><password>MADEUP0015</password></server></servers>
</settings>
END
echo 'export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"' >>~/.bashrc

plugins() {
    local name
    for name in maven-{compiler,resources,surefire}-plugin; do
        printf '<plugin><artifactId>%s</artifactId><version>%s</version></plugin>\n' "$name" \
            "$(find "$artifacts/org/apache/maven/plugins/$name" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -V | tail -n 1)"
    done
}

mkdir ~/work/java && cd ~/work/java || exit
put pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.work</groupId><artifactId>calc</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>$(plugins)</plugins></build>
</project>
END
put src/main/java/Calc.java 'public class Calc { public static int add(int a, int b) { return a + b; } }'
put src/test/java/CalcTest.java \
    'public class CalcTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); } }'
put .gitignore target
commit_all 'Start the calculator'
MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B -q test
rm -r target
