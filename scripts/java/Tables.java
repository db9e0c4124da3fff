import java.io.IOException;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/** Commands on schemas and whole tables. */
class Tables {
  static void register(Judge judge) {
    judge.command("create T FAMILY[,KEY=VALUE]...[+FAMILY...] [@KEY=VALUE]... [SPLIT]...",
      "@ marks a table attribute, conf:KEY a family's configuration; the split #N makes N even regions", Tables::create);
    judge.command("namespace NAME [KEY=VALUE]...", "create it with these properties, or print those it has", Tables::namespace);
    judge.command("tables NAMESPACE", "the names of its tables", call -> Arrays
      .stream(call.admin.listTableNamesByNamespace(call.word(1))).map(TableName::getQualifierAsString).sorted()
      .forEach(call.out::println));
    judge.command("describe T", "one line for each attribute and region", Tables::describe);
    judge.command("exists T", "true or false", call -> call.out.println(call.admin.tableExists(call.table())));
    judge.command("disable T", "take the table offline", call -> call.admin.disableTable(call.table()));
    judge.command("truncate T", "empty the table, keeping its regions", call -> {
      call.admin.disableTable(call.table());
      call.admin.truncateTable(call.table(), true);
    });
    judge.command("enable T", "bring it back", call -> call.admin.enableTable(call.table()));
    judge.command("drop T", "delete the table if it exists", Tables::drop);
  }

  private static void create(Call call) throws IOException {
    createNamespace(call.admin, call.table().getNamespaceAsString());
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(call.table());
    for (String family : call.word(2).split("\\+")) table.setColumnFamily(family(family.split(",")));
    List<byte[]> splits = new ArrayList<>();
    for (String word : call.wordsFrom(3)) {
      if (word.startsWith("@")) {
        String[] pair = word.substring(1).split("=", 2);
        table.setValue(pair[0], pair[1]);
      } else if (word.startsWith("#")) {
        int regions = Integer.parseInt(word.substring(1));
        for (int i = 1; i < regions; i++) splits.add(Bytes.toBytes(String.format("%04x", i * 65536L / regions)));
      } else {
        splits.add(Call.bytes(word));
      }
    }
    if (splits.isEmpty()) call.admin.createTable(table.build());
    else call.admin.createTable(table.build(), splits.toArray(new byte[0][]));
  }

  private static void namespace(Call call) throws IOException {
    if (call.wordsFrom(2).isEmpty()) {
      new TreeMap<>(call.admin.getNamespaceDescriptor(call.word(1)).getConfiguration())
        .forEach((key, value) -> call.out.println(key + "=" + value));
      return;
    }
    NamespaceDescriptor.Builder namespace = NamespaceDescriptor.create(call.word(1));
    for (String word : call.wordsFrom(2)) namespace.addConfiguration(word.split("=", 2)[0], word.split("=", 2)[1]);
    call.admin.createNamespace(namespace.build());
  }

  private static synchronized void createNamespace(Admin admin, String name) throws IOException {
    if (Arrays.stream(admin.listNamespaceDescriptors()).noneMatch(n -> n.getName().equals(name))) {
      admin.createNamespace(NamespaceDescriptor.create(name).build());
    }
  }

  private static ColumnFamilyDescriptor family(String[] parts) {
    ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(Call.bytes(parts[0]));
    for (int i = 1; i < parts.length; i++) {
      String[] pair = parts[i].split("=", 2);
      if (pair[0].startsWith("conf:")) family.setConfiguration(pair[0].substring(5), pair[1]);
      else family.setValue(pair[0], pair[1]);
    }
    return family.build();
  }

  private static void describe(Call call) throws IOException {
    TableDescriptor table = call.admin.getDescriptor(call.table());
    new TreeMap<>(table.getValues()).forEach((key, value) -> call.out.println("table " + key + "=" + value));
    for (ColumnFamilyDescriptor family : table.getColumnFamilies()) {
      String prefix = "family " + Bytes.toStringBinary(family.getName()) + " ";
      new TreeMap<>(family.getValues()).forEach((key, value) -> call.out.println(prefix + key + "=" + value));
      new TreeMap<>(family.getConfiguration()).forEach((key, value) -> call.out.println(prefix + "conf:" + key + "=" + value));
    }
    for (RegionInfo region : Regions.of(call)) call.out.println("region " + Bytes.toStringBinary(region.getStartKey()));
  }

  private static void drop(Call call) throws IOException {
    if (!call.admin.tableExists(call.table())) return;
    if (call.admin.isTableEnabled(call.table())) call.admin.disableTable(call.table());
    call.admin.deleteTable(call.table());
  }
}
