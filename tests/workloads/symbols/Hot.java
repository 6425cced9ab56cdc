/** Spins in hotLoop, and then has jcmd write the map of its compiled code. */
public class Hot {
    static int sink;

    static void hotLoop(int count) {
        for (int i = 0; i < count; i++) sink = sink * 31 + i;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 3000; i++) hotLoop(100000);
        String pid = Long.toString(ProcessHandle.current().pid());
        System.exit(new ProcessBuilder("jcmd", pid, "Compiler.perfmap").inheritIO().start().waitFor());
    }
}
