// Parks the main thread and another below a method, a generic function and a closure.
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static ARRIVED: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn pause() -> i32;
}

struct Waiter;

impl Waiter {
    #[inline(never)]
    fn wait(&self) {
        if ARRIVED.fetch_add(1, SeqCst) == 1 {
            println!("ready");
        }
        while unsafe { pause() } != 0 {}
    }
}

#[inline(never)]
fn apply<F: Fn()>(function: F) {
    function();
    ARRIVED.fetch_sub(1, SeqCst);
}

#[inline(never)]
fn work() {
    apply(|| Waiter.wait());
    ARRIVED.fetch_sub(1, SeqCst);
}

fn main() {
    let thread = std::thread::spawn(work);
    work();
    thread.join().unwrap();
}
