// Sleeps below methods that have been compiled, called from one that is interpreted.
public class Nested {
    static void inner(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static void middle(long millis) throws InterruptedException {
        inner(millis);
    }

    static void outer(long millis) throws InterruptedException {
        middle(millis);
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 3000; i++)
            outer(0);
        System.out.println("ready");
        outer(1000000);
    }
}
