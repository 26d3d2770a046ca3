//! The arithmetic of GPU matrix units, bit for bit. `docs/device-models.md` gives the sources.

mod block;
mod lanes;
mod models;
mod tiling;
mod unit;

pub use models::{DEVICE_MODELS, DeviceModel};
pub use unit::Unit;
