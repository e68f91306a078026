//! Reading a page that came over plain HTTP.

pub struct Page {
    pub status: u16,
    pub html: String,
}

impl Page {
    pub fn has(&self, id: &str) -> bool {
        self.html.contains(&format!(" id=\"{id}\""))
    }

    /// The text of an element, with each run of white space as one space.
    #[track_caller]
    pub fn text(&self, id: &str) -> String {
        let Some(at) = self.html.find(&format!(" id=\"{id}\"")) else {
            panic!("no #{id} in {}", self.html.rsplit("<main").next().unwrap())
        };
        let element = &self.html[self.html[..at].rfind('<').unwrap()..];
        let name = element[1..].split(' ').next().unwrap();
        let (mut depth, mut text) = (0, String::new());
        for (tag, after) in element.split('<').filter_map(|piece| piece.split_once('>')) {
            depth += i32::from(tag.split(' ').next() == Some(name)) - i32::from(tag.strip_prefix('/') == Some(name));
            if depth == 0 {
                break;
            }
            text += after;
        }
        unescaped(&text).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn shows(&self, id: &str, expected: &str) {
        let text = self.text(id);
        assert!(text.contains(expected), "#{id} lacks {expected:?}: {text}");
    }

    #[track_caller]
    pub fn link(&self, id: &str) -> String {
        let Some((_, rest)) = self.html.split_once(&format!(" id=\"{id}\"")) else { panic!("no #{id}") };
        attribute(rest, "href").unwrap()
    }

    /// What a browser would send of the page's last form, if nothing were typed.
    pub fn form(&self) -> Vec<(String, String)> {
        let (mut fields, mut select) = (Vec::new(), String::new());
        let form = self.html.rsplit("<form ").next().unwrap();
        for (tag, after) in form.split('<').filter_map(|piece| piece.split_once('>')) {
            let (name, value) = (attribute(tag, "name").unwrap_or_default(), attribute(tag, "value"));
            match tag.split(' ').next().unwrap() {
                "input" if tag.contains("type=\"checkbox\"") && !tag.contains(" checked") => {}
                "input" if tag.contains("type=\"checkbox\"") => fields.push((name, "on".to_owned())),
                "input" => fields.push((name, value.unwrap_or_default())),
                "textarea" => fields.push((name, unescaped(after))),
                "select" => select = name,
                "option" if tag.contains(" selected") || fields.iter().all(|(known, _)| *known != select) => {
                    fields.retain(|(known, _)| *known != select);
                    fields.push((select.clone(), value.unwrap()));
                }
                _ => {}
            }
        }
        fields
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescaped(tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0))
}

fn unescaped(html: &str) -> String {
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.into_iter().fold(html.to_owned(), |text, (entity, character)| text.replace(entity, character))
}
