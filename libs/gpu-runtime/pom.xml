<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.headgate</groupId>
    <artifactId>headgate</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>gpu-runtime</artifactId>
  <description>Devices, their memory and their kernels.</description>

  <properties>
    <javacpp.version>1.5.13</javacpp.version>
    <cuda.preset.version>13.1-9.19-${javacpp.version}</cuda.preset.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>cuda</artifactId>
      <version>${cuda.preset.version}</version>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>cuda</artifactId>
      <version>${cuda.preset.version}</version>
      <classifier>linux-x86_64</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>linux-x86_64</classifier>
    </dependency>
    <!-- JMH, and the processor that scripts/kernel-bench runs. -->
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-generator-annprocess</artifactId>
      <version>1.37</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <directory>${project.build.directory}/kernels</directory>
        <includes>
          <include>**/*.so</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <!-- The native kernels, where there is a C compiler. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.6.4</version>
        <executions>
          <execution>
            <phase>generate-resources</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>bash</executable>
              <arguments>
                <argument>src/main/c/build.sh</argument>
                <argument>${project.build.directory}/kernels/dev/headgate/runtime/cpu/product</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <!-- The scalar oracle, for the CUDA checks. -->
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>test-jar</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <!-- The same tests at NEON's and AVX-512's widths. The JVM emulates a width that the processor lacks. -->
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <execution>
            <id>vectors-of-128-bits</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <systemPropertyVariables>
                <headgate.cpu.vectorBits>128</headgate.cpu.vectorBits>
              </systemPropertyVariables>
            </configuration>
          </execution>
          <execution>
            <id>vectors-of-512-bits</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <systemPropertyVariables>
                <headgate.cpu.vectorBits>512</headgate.cpu.vectorBits>
              </systemPropertyVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
