//! A brand's colour, and the shades of it in which text stays readable.

use std::fmt;
use std::str::FromStr;

const BLACK: Color = Color([0; 3]);
const WHITE: Color = Color([255; 3]);

#[derive(Debug, Clone, Copy)]
pub struct Color([u8; 3]);

impl Color {
    /// Overrides the style sheet's variables. Buttons get the colour itself.
    pub(crate) fn style(self) -> String {
        let on_it = if self.contrast(WHITE) >= 4.5 { WHITE } else { BLACK };
        // More than the 4.5 that text needs, since it also stands on tinted surfaces.
        let (on_light, on_dark) = (self.shade(BLACK, WHITE, 5.5), self.shade(WHITE, BLACK, 9.0));
        let side = self.shade(BLACK, WHITE, 14.0);
        format!(
            ":root {{ --button: {self}; --on-button: {on_it}; --accent: light-dark({on_light}, {on_dark}); \
             --side: light-dark({side}, #0a0f18); --on-side: {on_dark}; --stripe: {self}; }}"
        )
    }

    /// Moves towards `goal` until it stands out this much from `background`.
    fn shade(self, goal: Self, background: Self, contrast: f64) -> Self {
        let mix = |part: u32| {
            let channel = |at: usize| (u32::from(self.0[at]) * (50 - part) + u32::from(goal.0[at]) * part) / 50;
            Self([0, 1, 2].map(|at| channel(at) as u8))
        };
        (0..50).map(mix).find(|shade| shade.contrast(background) >= contrast).unwrap_or(goal)
    }

    /// As the Web Content Accessibility Guidelines define it, from 1 to 21.
    fn contrast(self, other: Self) -> f64 {
        let [one, other] = [self, other].map(|color| color.luminance() + 0.05);
        one.max(other) / one.min(other)
    }

    fn luminance(self) -> f64 {
        let linear = |part: f64| if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) };
        let [red, green, blue] = self.0.map(|channel| linear(f64::from(channel) / 255.0));
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
}

impl FromStr for Color {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let digits = text.strip_prefix('#').unwrap_or(text).chars().map(|digit| Some(digit.to_digit(16)? as u8));
        match digits.collect::<Option<Vec<_>>>().ok_or(())?[..] {
            [red, green, blue] => Ok(Self([red, green, blue].map(|digit| digit * 17))),
            [a, b, c, d, e, f] => Ok(Self([a * 16 + b, c * 16 + d, e * 16 + f])),
            _ => Err(()),
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}
