// A tour of Rust's library: collections, files, children, panics and threads.
use std::{collections::HashMap, fs, panic, process::Command, sync::mpsc, thread, time::Instant};

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

fn main() {
    let started = Instant::now();
    fs::create_dir_all("top/inner").unwrap();
    fs::write("top/words", "the quick brown fox and the end").unwrap();
    let mut counts = HashMap::new();
    for word in fs::read_to_string("top/words").unwrap().split(' ') {
        *counts.entry(word.to_owned()).or_insert(0) += 1;
    }
    let mut sorted: Vec<_> = counts.iter().collect();
    sorted.sort();
    println!("{sorted:?} {} {:.6}", fs::read_dir("top").unwrap().count(), 2f64.powf(0.5));
    println!("{:?}", fs::remove_dir("top").unwrap_err().kind());
    fs::remove_dir_all("top").unwrap();
    println!("{:?}", Command::new("echo").arg("child").output().unwrap());

    panic::set_hook(Box::new(|info| println!("panicked at line {}", info.location().unwrap().line())));
    let outcome = panic::catch_unwind(|| {
        let _guard = Noisy("in a panic");
        sorted[100]
    });
    println!("{}", outcome.is_err());

    let (sender, receiver) = mpsc::channel();
    let work = move || (1..=100).for_each(|number| sender.send(number).unwrap());
    if cfg!(target_arch = "x86_64") {
        thread::spawn(work);
    } else {
        work(); // The emulator has one thread.
    }
    println!("{} {}", receiver.iter().take(100).sum::<i32>(), started.elapsed().as_secs() < 600);
    println!("done");
}
