import java.io.File;
import java.io.IOException;
import java.util.StringJoiner;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** Prints what VisualVM's library finds in a dump: a line of JSON for each instance. */
public class ReadHprof {
  static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char unit : text.toCharArray()) quoted.append(String.format("\\u%04x", (int) unit));
    return quoted + "\"";
  }

  static String target(Instance instance) {
    if (instance == null) return "null";
    StringJoiner items = new StringJoiner(",", "[", "]");
    if (instance instanceof PrimitiveArrayInstance) {
      for (Object value : ((PrimitiveArrayInstance) instance).getValues())
        items.add(quote((String) value));
      return items.toString();
    }
    if (instance instanceof ObjectArrayInstance) {
      for (Object value : ((ObjectArrayInstance) instance).getValues())
        items.add(target((Instance) value));
      return items.toString();
    }
    switch (instance.getJavaClass().getName()) {
      case "java.lang.String":
        return "{\"text\":" + target((Instance) instance.getValueOfField("value")) + "}";
      case "java.lang.ref.WeakReference":
        return "{\"weak\":" + target((Instance) instance.getValueOfField("referent")) + "}";
      default:
        return Long.toString(instance.getInstanceId());
    }
  }

  static String fields(Iterable<?> values) {
    StringJoiner members = new StringJoiner(",", "{", "}");
    for (Object item : values) {
      FieldValue value = (FieldValue) item;
      String text =
          value instanceof ObjectFieldValue
              ? target(((ObjectFieldValue) value).getInstance())
              : quote(value.getValue());
      members.add(quote(value.getField().getName()) + ":" + text);
    }
    return members.toString();
  }

  public static void main(String[] arguments) throws IOException {
    Heap heap = HeapFactory.createHeap(new File(arguments[0]));
    System.out.println(fields(heap.getJavaClassByName("rcprobe.Globals").getStaticFieldValues()));
    for (Object classItem : heap.getAllClasses()) {
      JavaClass type = (JavaClass) classItem;
      if (type.isArray() || type.getName().startsWith("java.")) continue;
      for (Object item : type.getInstances()) {
        Instance instance = (Instance) item;
        System.out.printf(
            "{\"id\":%d,\"class\":%s,\"super\":%s,\"size\":%d,\"retained\":%d,\"fields\":%s}%n",
            instance.getInstanceId(), quote(type.getName()), quote(type.getSuperClass().getName()),
            instance.getSize(), instance.getRetainedSize(), fields(instance.getFieldValues()));
      }
    }
  }
}
