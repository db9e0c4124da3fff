import java.io.IOException;
import java.util.*;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;

/** Commands on snapshots. */
class Snapshots {
  static void register(Judge judge) {
    judge.command("snapshot T NAME [noflush] [ttl=SECONDS] [format=2]", "take a snapshot; format 0 is the first manifest",
      Snapshots::take);
    judge.command("snapshots T", "the names of the table's snapshots", call -> {
      for (SnapshotDescription snapshot : call.admin.listSnapshots()) {
        if (snapshot.getTableName().equals(call.table())) call.out.println(snapshot.getName());
      }
    });
    judge.command("dropsnapshot NAME", "delete a snapshot", call -> call.admin.deleteSnapshot(call.word(1)));
    judge.command("clone NAME T", "make a table of a snapshot",
      call -> call.admin.cloneSnapshot(call.word(1), TableName.valueOf(call.word(2))));
  }

  private static void take(Call call) throws IOException {
    Map<String, Object> properties = new HashMap<>();
    call.option("ttl").ifPresent(seconds -> properties.put("TTL", Long.parseLong(seconds)));
    SnapshotType type = call.flag("noflush") ? SnapshotType.SKIPFLUSH : SnapshotType.FLUSH;
    int format = (int) call.option("format", 2);
    call.admin.snapshot(new SnapshotDescription(call.word(2), call.table(), type, null, -1, format, properties));
  }
}
