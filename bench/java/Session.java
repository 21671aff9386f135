// An HDFS client that stays warm between commands. Reads one tab-separated command a line, and
// answers each with one line of JSON.

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.io.IOUtils;

public final class Session {
  private static final int AT_A_TIME = 16;
  private static final ExecutorService POOL = Executors.newFixedThreadPool(AT_A_TIME);
  private static FileSystem fs;

  private interface Step {
    void run(int number) throws Exception;
  }

  public static void main(String[] args) throws Exception {
    fs = FileSystem.get(new HdfsConfiguration());
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
    try {
      for (String line; (line = commands.readLine()) != null; ) {
        System.out.println(answer(line.split("\t")));
      }
    } finally {
      POOL.shutdownNow();
    }
  }

  private static String answer(String[] words) throws Exception {
    switch (words[0]) {
      case "put" -> put(new File(words[1]), new Path(words[2]));
      case "get" -> copy(fs.open(new Path(words[1])), new FileOutputStream(words[2]));
      case "remove" -> fs.delete(new Path(words[1]), true);
      case "touch" -> each(Integer.parseInt(words[2]), n -> fs.create(child(words[1], n)).close());
      case "calls" -> {
        return calls(words[1], Integer.parseInt(words[2]));
      }
      default -> throw new IllegalArgumentException("no command is called " + words[0]);
    }
    return "{}";
  }

  private static void put(File source, Path target) throws Exception {
    File[] files = source.listFiles();
    if (files == null) {
      copy(new FileInputStream(source), fs.create(target));
    } else {
      each(files.length, n -> put(files[n], new Path(target, files[n].getName())));
    }
  }

  private static void copy(InputStream from, OutputStream to) throws Exception {
    IOUtils.copyBytes(from, to, 64 << 10, true);
  }

  /** The twin of the namenode-calls example: calls a second, for each kind of call. */
  private static String calls(String root, int count) throws Exception {
    String dirs = root + "/dirs";
    String files = root + "/files";
    String moved = root + "/moved";
    for (String dir : List.of(dirs, files, moved)) {
      require(fs.mkdirs(new Path(dir)));
    }
    StringJoiner rates = new StringJoiner(", ", "{", "}");
    rates.add(rate("mkdir", count, n -> require(fs.mkdirs(child(dirs, n)))));
    rates.add(rate("create", count, n -> fs.create(child(files, n), false).close()));
    rates.add(rate("stat", count, n -> require(fs.getFileStatus(child(files, n)).isFile())));
    rates.add(rate("rename", count, n -> require(fs.rename(child(files, n), child(moved, n)))));
    rates.add(rate("delete", count, n -> require(fs.delete(child(moved, n), false))));
    require(fs.getContentSummary(new Path(root)).getFileAndDirectoryCount() == count + 4);
    return rates.toString();
  }

  private static String rate(String name, int count, Step step) throws Exception {
    long start = System.nanoTime();
    each(count, step);
    return "\"" + name + "\": " + count * 1e9 / (System.nanoTime() - start);
  }

  private static void each(int count, Step step) throws Exception {
    AtomicInteger next = new AtomicInteger();
    List<Callable<Void>> callers = new ArrayList<>();
    for (int caller = 0; caller < AT_A_TIME; caller++) {
      callers.add(() -> {
        for (int number; (number = next.getAndIncrement()) < count; ) {
          step.run(number);
        }
        return null;
      });
    }
    for (Future<Void> done : POOL.invokeAll(callers)) {
      done.get();
    }
  }

  private static Path child(String dir, int number) {
    return new Path(dir, "part-" + number);
  }

  private static void require(boolean succeeded) {
    if (!succeeded) {
      throw new IllegalStateException("a call did not do what it was asked");
    }
  }
}
