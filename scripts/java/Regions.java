import java.io.IOException;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.quotas.*;

/** Commands that change how a table is stored and served. Each returns when the change is complete. */
class Regions {
  static void register(Judge judge) {
    judge.command("flush T", "write the memstores out", call -> call.admin.flush(call.table()));
    judge.command("compact T [minor]", "a compaction, major unless told", Regions::compact);
    judge.command("rollwals", "start new write-ahead logs, so that the old ones can go", call -> {
      for (ServerName server : call.admin.getRegionServers()) call.admin.rollWALWriter(server);
    });
    judge.command("split T KEY", "split the region that holds KEY there", Regions::split);
    judge.command("merge T [first=N]", "merge region N, counted from 0, with the next", Regions::merge);
    judge.command("move T", "reopen every region, on another server if there is one", Regions::move);
    judge.command("forget T N", "remove region N from hbase:meta, leaving a hole", call -> {
      try (Table meta = call.connection.getTable(TableName.META_TABLE_NAME)) {
        meta.delete(new Delete(of(call).get((int) call.number(2)).getRegionName()));
      }
    });
    judge.command("throttle T BYTES", "let each server take that many bytes of writes a second", call -> {
      call.admin.setQuota(QuotaSettingsFactory.throttleTable(call.table(), ThrottleType.WRITE_SIZE, call.number(2),
        java.util.concurrent.TimeUnit.SECONDS));
    });
    judge.command("clump T", "give each server one run of neighbouring regions", Regions::clump);
  }

  /** The table's primary regions in key order. */
  static List<RegionInfo> of(Call call) throws IOException {
    List<RegionInfo> regions = new ArrayList<>(call.admin.getRegions(call.table()));
    regions.removeIf(region -> region.getReplicaId() != 0);
    regions.sort(RegionInfo.COMPARATOR);
    return regions;
  }

  private static void compact(Call call) throws Exception {
    awaitCompactions(call);
    if (call.flag("minor")) call.admin.compact(call.table());
    else call.admin.majorCompact(call.table());
    awaitCompactions(call);
  }

  private static void awaitCompactions(Call call) throws Exception {
    do Thread.sleep(100); while (call.admin.getCompactionState(call.table()) != CompactionState.NONE);
  }

  private static void split(Call call) throws Exception {
    byte[] key = call.bytes(2);
    RegionInfo region = of(call).stream().filter(r -> r.containsRow(key)).findFirst().get();
    reshape(call, () -> call.admin.splitRegionAsync(region.getRegionName(), key).get());
  }

  private static void merge(Call call) throws Exception {
    List<RegionInfo> regions = of(call);
    int first = (int) call.option("first", 0);
    byte[][] pair = { regions.get(first).getEncodedNameAsBytes(), regions.get(first + 1).getEncodedNameAsBytes() };
    reshape(call, () -> call.admin.mergeRegionsAsync(pair, false).get());
  }

  /** A region that still refers to its parent's files refuses to split or merge, until those are compacted away. */
  private static void reshape(Call call, Callable<Void> change) throws Exception {
    int before = of(call).size();
    for (int attempt = 0;; attempt++) {
      try {
        change.call();
        if (of(call).size() != before) return;
        throw new IOException("the regions did not change");
      } catch (Exception refusal) {
        if (attempt == 20) throw refusal;
        compact(call);
        call.admin.runCatalogJanitor();
        Thread.sleep(500);
      }
    }
  }

  private static void clump(Call call) throws IOException {
    List<ServerName> servers = new ArrayList<>(call.admin.getRegionServers());
    List<RegionInfo> regions = of(call);
    for (int i = 0; i < regions.size(); i++) {
      call.admin.move(regions.get(i).getEncodedNameAsBytes(), servers.get(i * servers.size() / regions.size()));
    }
  }

  private static void move(Call call) throws Exception {
    try (RegionLocator locator = call.connection.getRegionLocator(call.table())) {
      for (HRegionLocation location : locator.getAllRegionLocations()) {
        RegionInfo region = location.getRegion();
        Optional<ServerName> other =
          call.admin.getRegionServers().stream().filter(s -> !s.equals(location.getServerName())).findFirst();
        if (other.isPresent()) {
          call.admin.move(region.getEncodedNameAsBytes(), other.get());
        } else {
          call.admin.unassign(region.getRegionName(), false);
          call.admin.assign(region.getRegionName());
        }
      }
    }
  }

  /** In HBase 2.6.1 the flush of a table can hang for good if it meets a region that is flushing by itself. */
  static void flushMuch(Call call) throws Exception {
    for (boolean hasMore = true; hasMore;) {
      for (RegionInfo region : of(call)) call.admin.flushRegion(region.getRegionName());
      hasMore = false;
      for (ServerName server : call.admin.getRegionServers()) {
        for (RegionMetrics region : call.admin.getRegionMetrics(server, call.table())) {
          hasMore |= region.getMemStoreSize().get() > 0;
        }
      }
    }
    // Nothing is flushing by itself now, and this waits for the last cells.
    call.admin.flush(call.table());
  }
}
