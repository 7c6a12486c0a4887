public class Holder {
    static native long make();
    static native void waste();
    static native void verify(long memory);

    static volatile Object garbage;

    public static void main(String[] arguments) throws InterruptedException {
        System.load(arguments[0]);
        long[] held = new long[100];
        for (int i = 0; i < held.length; i++)
            held[i] = make();
        Thread waster = new Thread(Holder::waste);
        waster.start();
        while (waster.isAlive())
            garbage = new byte[10000];
        for (long memory : held)
            verify(memory);
        System.out.println("ok");
    }
}
