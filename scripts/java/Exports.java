import java.io.IOException;
import java.util.*;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.ResultSerialization;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.compress.*;

/** Commands on export folders, through the reader and writer that the stock tools use. */
class Exports {
  static void register(Judge judge) {
    judge.command("dumpfiles DIR", "dump the cells of an export's parts, in the order of their first rows",
      call -> cells(call, cell -> call.out.println(Reads.line(cell))));
    judge.command("digestfiles DIR", "their digest, which equals the table's", call -> Reads.digest(call, Exports::cells));
    judge.command("recompress DIR FILE RECORD|BLOCK CODEC_CLASS", "write an export's records to one file", Exports::recompress);
    judge.command("shuffle DIR NEW_DIR PARTS", "write an export's records in a seeded random order", Exports::shuffle);
  }

  /** Gzip under another class name: Hadoop's writer refuses GzipCodec itself unless its native library is there. */
  public static class JavaGzipCodec extends DefaultCodec {
    @Override
    public CompressionOutputStream createOutputStream(java.io.OutputStream out, Compressor unused) throws IOException {
      GzipCodec gzip = new GzipCodec();
      gzip.setConf(getConf());
      return gzip.createOutputStream(out, null);
    }
  }

  private interface Records {
    void accept(ImmutableBytesWritable row, Result result) throws IOException;
  }

  private static Configuration configuration(Call call) {
    Configuration conf = new Configuration(call.connection.getConfiguration());
    conf.setStrings("io.serializations", conf.get("io.serializations"), ResultSerialization.class.getName());
    return conf;
  }

  /** A path without a scheme is local, as it is to hferry. */
  static Path local(String path) { return new Path(path.startsWith("/") ? "file://" + path : path); }

  private static void records(Call call, Records each) throws IOException {
    records(configuration(call), new Path(local(call.word(1)), "part-*"), each);
  }

  private static SequenceFile.Reader open(Configuration conf, FileStatus part) throws IOException {
    return new SequenceFile.Reader(conf, SequenceFile.Reader.file(part.getPath()), SequenceFile.Reader.bufferSize(1 << 20));
  }

  private static void records(Configuration conf, Path pattern, Records each) throws IOException {
    FileStatus[] parts = pattern.getFileSystem(conf).globStatus(pattern);
    if (parts.length == 0) throw new IOException("nothing matches " + pattern);
    // Stock Export numbers its parts by the size of their regions.
    Map<FileStatus, ImmutableBytesWritable> firstRows = new HashMap<>();
    for (FileStatus part : parts) {
      firstRows.put(part, new ImmutableBytesWritable(new byte[0]));
      try (SequenceFile.Reader reader = open(conf, part)) { reader.next((Object) firstRows.get(part)); }
    }
    Arrays.sort(parts, Comparator.comparing(firstRows::get));
    for (FileStatus part : parts) {
      try (SequenceFile.Reader reader = open(conf, part)) {
        ImmutableBytesWritable row = new ImmutableBytesWritable();
        while (reader.next((Object) row) != null) each.accept(row, (Result) reader.getCurrentValue((Object) null));
      }
    }
  }

  private static void cells(Call call, Consumer<Cell> each) throws IOException {
    records(call, (row, result) -> Arrays.asList(result.rawCells()).forEach(each));
  }

  private static void recompress(Call call) throws Exception {
    Configuration conf = configuration(call);
    CompressionCodec codec = (CompressionCodec) org.apache.hadoop.util.ReflectionUtils.newInstance(Class.forName(call.word(4)), conf);
    try (SequenceFile.Writer writer = writer(conf, local(call.word(2)), call.word(3), codec)) {
      records(call, (row, result) -> writer.append((Object) row, result));
    }
  }

  private static SequenceFile.Writer writer(Configuration conf, Path path, String mode, CompressionCodec codec)
    throws IOException {
    return SequenceFile.createWriter(conf, SequenceFile.Writer.file(path), SequenceFile.Writer.bufferSize(1 << 20),
      SequenceFile.Writer.keyClass(ImmutableBytesWritable.class), SequenceFile.Writer.valueClass(Result.class),
      SequenceFile.Writer.compression(SequenceFile.CompressionType.valueOf(mode), codec));
  }

  /** Deals the records out to the parts, and then shuffles each part in memory. */
  private static void shuffle(Call call) throws IOException {
    Configuration conf = configuration(call);
    Random random = new Random(1);
    List<Path> paths = new ArrayList<>();
    List<SequenceFile.Writer> parts = new ArrayList<>();
    for (int part = 0; part < call.number(3); part++) {
      paths.add(new Path(local(call.word(2)), String.format("part-m-%05d", part)));
      parts.add(writer(conf, paths.get(part), "NONE", null));
    }
    records(call, (row, result) -> parts.get(random.nextInt(parts.size())).append((Object) row, result));
    for (SequenceFile.Writer part : parts) part.close();
    for (Path path : paths) {
      List<Result> results = new ArrayList<>();
      records(conf, path, (row, result) -> results.add(result));
      Collections.shuffle(results, random);
      try (SequenceFile.Writer part = writer(conf, path, "NONE", null)) {
        for (Result result : results) part.append((Object) new ImmutableBytesWritable(result.getRow()), result);
      }
    }
  }
}
