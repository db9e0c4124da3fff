import java.io.IOException;
import java.security.MessageDigest;
import java.util.function.Consumer;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/** Commands that read cells. */
class Reads {
  interface Source {
    void read(Call call, Consumer<Cell> each) throws IOException;
  }

  static void register(Judge judge) {
    String selection = " T [raw] [mobrefs] [since=TIME] [until=TIME] [start=ROW] [stop=ROW] [family=NAME] [versions=N]";
    judge.command("dump" + selection, "one line a cell; all versions unless told",
      call -> scan(call, cell -> call.out.println(line(cell))));
    judge.command("digest" + selection, "the number of cells and their SHA-256, tags included", call -> digest(call, Reads::scan));
  }

  static void scan(Call call, Consumer<Cell> each) throws IOException {
    Scan scan = new Scan().setRaw(call.flag("raw")).setCacheBlocks(false).setAllowPartialResults(true)
      .readVersions((int) call.option("versions", Integer.MAX_VALUE))
      .setTimeRange(call.option("since", 0), call.option("until", Long.MAX_VALUE));
    if (call.flag("mobrefs")) scan.setAttribute("hbase.mob.scan.raw", Bytes.toBytes(true));
    call.option("start").map(Call::bytes).ifPresent(scan::withStartRow);
    call.option("stop").map(Call::bytes).ifPresent(scan::withStopRow);
    call.option("family").map(Call::bytes).ifPresent(scan::addFamily);
    try (Table table = call.connection.getTable(call.table()); ResultScanner results = table.getScanner(scan)) {
      for (Result result : results) for (Cell cell : result.rawCells()) each.accept(cell);
    }
  }

  /** Row, family:qualifier, timestamp, type, value, then TYPE=VALUE for each tag; tab-separated. */
  static String line(Cell cell) {
    StringBuilder line = new StringBuilder(String.join("\t", Bytes.toStringBinary(CellUtil.cloneRow(cell)),
      Bytes.toStringBinary(CellUtil.cloneFamily(cell)) + ":" + Bytes.toStringBinary(CellUtil.cloneQualifier(cell)),
      Long.toString(cell.getTimestamp()), cell.getType().toString(), Bytes.toStringBinary(CellUtil.cloneValue(cell))));
    for (Tag tag : PrivateCellUtil.getTags(cell)) {
      line.append('\t').append(tag.getType() & 0xFF).append('=').append(Bytes.toStringBinary(Tag.cloneValue(tag)));
    }
    return line.toString();
  }

  static void digest(Call call, Source source) throws Exception {
    MessageDigest sha = MessageDigest.getInstance("SHA-256");
    long[] cells = { 0 };
    source.read(call, cell -> {
      cells[0]++;
      KeyValue flat = KeyValueUtil.ensureKeyValue(cell);
      sha.update(flat.getBuffer(), flat.getOffset(), flat.getLength());
    });
    call.out.println(cells[0] + " cells " + Bytes.toHex(sha.digest()));
  }
}
