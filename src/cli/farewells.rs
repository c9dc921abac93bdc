//! The tables of departures and refusals in `divvy clients`.

use super::table::Column::{self, Number, Text};
use super::text::{age, moment, or_none};
use crate::admin::model::Farewell;

const TIME: Column<Farewell> = Text("TIME", |it| moment(it.time));
const CLIENT: Column<Farewell> = Text("CLIENT", |it| or_none(it.client_id.as_ref()));
const USER: Column<Farewell> = Text("USER", |it| or_none(it.user.as_ref()));
const ADDRESS: Column<Farewell> = Text("ADDRESS", |it| it.address.clone());
const TIMES: Column<Farewell> = Number("TIMES", |it| it.count.to_string());
const CAUSE: Column<Farewell> = Text("CAUSE", |it| match &it.detail {
    Some(detail) => format!("{}: {detail}", it.cause),
    None => it.cause.clone(),
});

pub const REFUSALS: &[Column<Farewell>] = &[TIME, CLIENT, USER, ADDRESS, TIMES, CAUSE];

pub const DEPARTURES: &[Column<Farewell>] = &[
    TIME,
    CLIENT,
    USER,
    ADDRESS,
    Number("AFTER", |it| {
        or_none(it.connected_at.map(|since| age(it.time.0.saturating_sub(since.0) / 1000)))
    }),
    Number("IN", |it| or_none(it.traffic.as_ref().map(|it| it.messages_in))),
    Number("OUT", |it| or_none(it.traffic.as_ref().map(|it| it.messages_out))),
    Number("DENIALS", |it| it.denials.to_string()),
    TIMES,
    CAUSE,
];
