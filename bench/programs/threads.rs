// Threads, thread-locals, trait objects and a caught panic.
use std::{cell::Cell, collections::BTreeMap, fmt::Debug, panic, thread};

thread_local!(static CALLS: Cell<u32> = Cell::new(1));

#[no_mangle]
#[inline(never)]
pub extern "C" fn total(count: u32) -> u32 {
    let workers: Vec<_> = (0..count).map(|n| thread::spawn(move || CALLS.replace(9) + n)).collect();
    workers.into_iter().map(|worker| worker.join().unwrap()).sum()
}

#[allow(dead_code)]
fn main() {
    panic::set_hook(Box::new(|_| {}));
    let caught = panic::catch_unwind(|| Vec::<u32>::new()[total(1) as usize]).is_err();
    let shown: Vec<Box<dyn Debug>> = vec![Box::new(caught), Box::new(BTreeMap::from([("total", total(3))]))];
    println!("{shown:?}");
}
