//! MQTT 5 properties (section 2.2.2).

use super::wire::{Field, take_bytes};

macro_rules! properties {
    ($($identifier:literal $name:ident($type:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[expect(clippy::enum_variant_names, reason = "these are the standard's names")]
        pub enum Property {
            $($name($type),)*
        }

        impl Field for Property {
            fn put(&self, output: &mut Vec<u8>) {
                match self {
                    $(Self::$name(value) => {
                        output.push($identifier);
                        value.put(output);
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Self {
                match u8::take(input) {
                    $($identifier => Self::$name(Field::take(input)),)*
                    unknown => panic!("unexpected property {unknown:#04x}"),
                }
            }
        }
    };
}

properties! {
    0x01 PayloadFormat(u8),
    0x02 MessageExpiry(u32),
    0x03 ContentType(String),
    0x08 ResponseTopic(String),
    0x09 CorrelationData(Vec<u8>),
    0x0B SubscriptionId(usize),
    0x11 SessionExpiry(u32),
    0x12 AssignedClientId(String),
    0x13 ServerKeepAlive(u16),
    0x15 AuthenticationMethod(String),
    0x17 RequestProblemInformation(u8),
    0x18 WillDelay(u32),
    0x19 RequestResponseInformation(u8),
    0x1A ResponseInformation(String),
    0x1F ReasonString(String),
    0x21 ReceiveMaximum(u16),
    0x22 TopicAliasMaximum(u16),
    0x23 TopicAlias(u16),
    0x24 MaximumQos(u8),
    0x25 RetainAvailable(u8),
    0x26 UserProperty((String, String)),
    0x27 MaximumPacketSize(u32),
    0x28 WildcardsAvailable(u8),
    0x29 SubscriptionIdsAvailable(u8),
    0x2A SharedSubscriptionsAvailable(u8),
}

impl Field for Vec<Property> {
    fn put(&self, output: &mut Vec<u8>) {
        let bytes: Vec<u8> = self.iter().flat_map(Field::bytes).collect();
        bytes.len().put(output);
        output.extend(bytes);
    }

    fn take(input: &mut &[u8]) -> Self {
        let length = usize::take(input);
        let mut bytes = take_bytes(input, length);
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Property::take(&mut bytes))).collect()
    }
}

/// The value of the first property of a kind, as in `find!(message.properties, TopicAlias)`.
macro_rules! find {
    ($properties:expr, $name:ident) => {
        $properties.iter().find_map(|property| match property {
            $crate::support::Property::$name(value) => Some(value.clone()),
            _ => None,
        })
    };
}

pub(crate) use find;
