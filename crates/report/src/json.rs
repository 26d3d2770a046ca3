//! One JSON object for each event.

use std::io::{self, BufWriter, Write};

use kernelproof_ops::Outcome;
use kernelproof_runner::Event;

use crate::Report;

pub struct Json<W: Write>(BufWriter<W>);

impl<W: Write> Json<W> {
    pub fn new(out: W) -> Self {
        Self(BufWriter::with_capacity(64 << 10, out))
    }
}

impl<W: Write + Send> Report for Json<W> {
    fn record(&mut self, event: &Event) -> io::Result<()> {
        // A line is handed over whole, so that a killed run leaves no half of one.
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        self.0.write_all(&line)?;
        match event {
            Event::Case(result) if result.outcome >= Outcome::Pass => Ok(()),
            _ => self.0.flush(),
        }
    }
}
