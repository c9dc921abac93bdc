//! Traffic that is less kind than `core`: small windows, many clients, and other payload sizes.

use divvy_mqtt::protocol::QoS::{AtMostOnce, ExactlyOnce};

use super::Workload;
use super::steady::{self, Figure, Steady};
use crate::brokers::Setup;
use crate::generator::Pace::Window;
use crate::generator::{Shape, Traffic};

pub fn workloads() -> Vec<Workload> {
    let measure = |name, figure: Figure, traffic| {
        steady::workload(name, Setup::default(), traffic, &[figure])
    };
    let throughput = |name, traffic| measure(name, Steady::per_cpu_second, traffic);
    let durable =
        |name, traffic| measure(name, Steady::per_second, Traffic { persistent: true, ..traffic });
    let windowed = |window, traffic| Traffic { pace: Window(window), ..traffic };
    let sized =
        |payload_size, window, traffic| Traffic { payload_size, ..windowed(window, traffic) };

    let share = Traffic::share(16, 8);
    let pairs = |count| Traffic::new(Shape::Pairs, count, count);
    let broadcast = Traffic { qos: AtMostOnce, ..Traffic::new(Shape::Fanout, 1, 5000) };
    let wild = Traffic { qos: AtMostOnce, topics: 1_000_000, ..Traffic::new(Shape::Wild, 16, 16) };
    vec![
        throughput("one-at-a-time", windowed(1, Traffic::share(1, 1))),
        throughput("window-64", windowed(64, share)),
        throughput("share-100k-topics", Traffic { topics: 100_000, ..share }),
        throughput("share-2000", windowed(12_800, Traffic::share(50, 2000))),
        throughput("pairs-2000", windowed(8000, pairs(2000))),
        throughput("fanout-5000", windowed(100, broadcast)),
        throughput("wild-1m", wild),
        throughput("size-1k", sized(1 << 10, 4096, share)),
        throughput("size-8k", sized(8 << 10, 1024, share)),
        throughput("size-1m", sized(1_000_000, 8, Traffic::share(2, 2))),
        durable("durable-q2", Traffic { qos: ExactlyOnce, ..windowed(16_384, share) }),
        durable("durable-pairs", windowed(12_800, pairs(100))),
        durable("durable-fanout", windowed(256, Traffic::new(Shape::Fanout, 4, 250))),
    ]
}
