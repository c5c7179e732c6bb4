//! The ways to name a zone within a value or an expression, among them abbreviations.

use super::unit::fold;
use super::{TimeZone, Timestamp};
use crate::{Environment, Result};

/// What stands for a zone in a value's text or in `AT TIME ZONE`.
#[derive(Clone, Debug)]
pub enum ZoneName<'a> {
    /// Seconds east of Greenwich.
    Standard(i32),
    DaylightSaving(i32),
    /// A word that has meant different offsets in the history of this zone.
    Changing(TimeZone, &'a str),
    /// An IANA name or a POSIX rule.
    Full(TimeZone),
}

impl<'a> ZoneName<'a> {
    pub fn resolve(name: &'a str, environment: &dyn Environment) -> Result<Self> {
        let found =
            Self::abbreviation(name, environment).or_else(|| TimeZone::named(name).map(Self::Full));
        found.ok_or_else(|| TimeZone::not_recognized(name))
    }

    /// For calendar arithmetic, in which an abbreviation that has changed stands for its zone.
    pub fn into_zone(self) -> TimeZone {
        match self {
            Self::Standard(offset) | Self::DaylightSaving(offset) => TimeZone::fixed(offset),
            Self::Changing(zone, _) | Self::Full(zone) => zone,
        }
    }

    /// What the session's zone has meant by `word`, or else what it commonly means.
    pub fn abbreviation(word: &'a str, environment: &dyn Environment) -> Option<Self> {
        // A zone's own abbreviations have three to six letters.
        let local =
            (3..=6).contains(&word.len()).then(|| Self::used_by(environment.time_zone(), word));
        local.flatten().or_else(|| Self::customary(word))
    }

    fn used_by(zone: &TimeZone, word: &'a str) -> Option<Self> {
        let periods = zone.history().iter();
        let mut meanings = periods
            .filter(|period| period.abbreviation.eq_ignore_ascii_case(word))
            .map(|period| (period.offset, period.is_daylight_saving));
        let first = meanings.next()?;
        Some(match first {
            _ if meanings.any(|other| other != first) => Self::Changing(zone.clone(), word),
            (offset, false) => Self::Standard(offset),
            (offset, true) => Self::DaylightSaving(offset),
        })
    }

    fn customary(word: &'a str) -> Option<Self> {
        let mut buffer = Default::default();
        let folded = fold(word, &mut buffer);
        (standard_minutes(folded).map(|minutes| Self::Standard(minutes * 60)))
            .or_else(|| Some(Self::DaylightSaving(daylight_saving_minutes(folded)? * 60)))
            .or_else(|| Some(Self::Changing(TimeZone::named(home(folded)?)?, word)))
    }

    /// An abbreviation has the meaning that it had last before `instant`, or else first after.
    pub fn offset_at(&self, instant: Timestamp) -> i32 {
        self.meaning_at(instant).unwrap_or_else(|zone| zone.offset_at(instant))
    }

    pub fn offset_of_local(&self, local: Timestamp) -> i32 {
        let instant = if let Self::Changing(zone, _) = self { local.to_utc(zone) } else { local };
        self.meaning_at(instant).unwrap_or_else(|zone| zone.offset_of_local(local))
    }

    /// The error is the zone to ask instead. A word that a zone never used stands for that zone.
    fn meaning_at(&self, instant: Timestamp) -> Result<i32, &TimeZone> {
        let (zone, word) = match self {
            Self::Standard(offset) | Self::DaylightSaving(offset) => return Ok(*offset),
            Self::Changing(zone, word) => (zone, word),
            Self::Full(zone) => return Err(zone),
        };
        let history = zone.history();
        let (past, future) = history.split_at(history.partition_point(|it| it.start <= instant));
        let mut periods = past.iter().rev().chain(future);
        let period = periods.find(|period| period.abbreviation.eq_ignore_ascii_case(word));
        period.map(|period| period.offset).ok_or(zone)
    }
}

// The three tables hold what PostgreSQL knows when `timezone_abbreviations` is `Default`.

fn standard_minutes(word: &[u8]) -> Option<i32> {
    Some(match word {
        b"hst" | b"taht" => -600,
        b"mart" => -570,
        b"akst" | b"gamt" => -540,
        b"pst" => -480,
        b"mst" => -420,
        b"cst" | b"galt" => -360,
        b"act" | b"cot" | b"est" | b"pet" => -300,
        b"amt" | b"ast" | b"bot" => -240,
        b"nft" | b"nst" => -210,
        b"bra" | b"brt" | b"gft" | b"pmst" | b"uyt" | b"wgt" => -180,
        b"fnt" => -120,
        b"azot" | b"egt" => -60,
        b"gmt" | b"uct" | b"ut" | b"utc" | b"wet" | b"z" | b"zulu" => 0,
        b"cet" | b"met" | b"mez" | b"wat" => 60,
        b"eet" | b"ist" | b"sast" => 120,
        b"eat" | b"fet" => 180,
        b"irt" => 210,
        b"mut" | b"ret" | b"sct" => 240,
        b"aft" => 270,
        b"mvt" | b"pkt" | b"tft" | b"tjt" | b"uzt" => 300,
        b"npt" => 345,
        b"almt" | b"bdt" | b"btt" | b"xjt" => 360,
        b"mmt" => 390,
        b"cxt" | b"ict" | b"wast" => 420,
        b"awst" | b"bnt" | b"bort" | b"cct" | b"hkt" | b"myt" | b"pht" => 480,
        b"acwst" => 525,
        b"jayt" | b"jst" | b"kst" | b"pwt" => 540,
        b"acst" | b"cast" => 570,
        b"aest" | b"chut" | b"ddut" | b"ligt" | b"mpt" | b"pgt" | b"trut" | b"yapt" => 600,
        b"lhst" => 630,
        b"pont" | b"vut" => 660,
        b"fjt" | b"gilt" | b"mht" | b"nzst" | b"nzt" | b"tvt" | b"wakt" | b"wft" => 720,
        b"chast" => 765,
        b"tot" => 780,
        _ => return None,
    })
}

fn daylight_saving_minutes(word: &[u8]) -> Option<i32> {
    Some(match word {
        b"akdt" => -480,
        b"pdt" => -420,
        b"mdt" => -360,
        b"cdt" => -300,
        b"edt" => -240,
        b"adt" | b"clst" | b"pyst" => -180,
        b"ndt" => -150,
        b"brst" | b"pmdt" | b"uyst" | b"wgst" => -120,
        b"fnst" => -60,
        b"azost" | b"egst" => 0,
        b"bst" | b"wetdst" => 60,
        b"bdst" | b"cest" | b"cetdst" | b"mest" | b"mesz" | b"metdst" => 120,
        b"eest" | b"eetdst" | b"idt" => 180,
        b"msd" => 240,
        b"must" => 300,
        b"kgst" | b"pkst" | b"uzst" | b"yekst" => 360,
        b"almst" => 420,
        b"wadt" => 480,
        b"awsst" | b"ulast" | b"wdt" => 540,
        b"kdt" => 600,
        b"acdt" | b"acsst" | b"cadt" | b"sadt" => 630,
        b"aedt" | b"aesst" => 660,
        b"fjst" | b"nzdt" => 780,
        b"chadt" => 825,
        _ => return None,
    })
}

fn home(word: &[u8]) -> Option<&'static str> {
    Some(match word {
        b"arst" | b"art" => "America/Argentina/Buenos_Aires",
        b"pyt" => "America/Asuncion",
        b"vet" => "America/Caracas",
        b"gyt" => "America/Guyana",
        b"clt" => "America/Santiago",
        b"davt" => "Antarctica/Davis",
        b"mawt" => "Antarctica/Mawson",
        b"anast" | b"anat" => "Asia/Anadyr",
        b"tmt" => "Asia/Ashgabat",
        b"azst" | b"azt" => "Asia/Baku",
        b"kgt" => "Asia/Bishkek",
        b"lkt" => "Asia/Colombo",
        b"irkst" | b"irkt" => "Asia/Irkutsk",
        b"petst" | b"pett" => "Asia/Kamchatka",
        b"krast" | b"krat" => "Asia/Krasnoyarsk",
        b"magst" | b"magt" => "Asia/Magadan",
        b"novst" | b"novt" => "Asia/Novosibirsk",
        b"omsst" | b"omst" => "Asia/Omsk",
        b"sgt" => "Asia/Singapore",
        b"gest" | b"get" => "Asia/Tbilisi",
        b"ulat" => "Asia/Ulaanbaatar",
        b"vlast" | b"vlat" => "Asia/Vladivostok",
        b"yakst" | b"yakt" => "Asia/Yakutsk",
        b"yekt" => "Asia/Yekaterinburg",
        b"amst" => "Asia/Yerevan",
        b"fkst" | b"fkt" => "Atlantic/Stanley",
        b"lhdt" => "Australia/Lord_Howe",
        b"msk" => "Europe/Moscow",
        b"volt" => "Europe/Volgograd",
        b"iot" => "Indian/Chagos",
        b"easst" | b"east" => "Pacific/Easter",
        b"tkt" => "Pacific/Fakaofo",
        b"lint" => "Pacific/Kiritimati",
        b"kost" => "Pacific/Kosrae",
        b"nut" => "Pacific/Niue",
        b"ckt" => "Pacific/Rarotonga",
        _ => return None,
    })
}
