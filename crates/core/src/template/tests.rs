use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::{EventData, EventId};

fn parse(source: Value) -> Result<Template, Invalid> {
    Template::parse(serde_json::from_value(source).unwrap())
}

fn event(data: &str) -> Event {
    let event_datetime = "2026-05-05T13:22:01Z".parse().unwrap();
    Event { event_id: EventId::random(), event_type: "pix.paid".into(), event_datetime, data: EventData::trusted(data) }
}

fn render(source: Value, data: &str) -> Result<Rendering, String> {
    parse(source).unwrap().render(&event(data), None).map_err(|invalid| invalid.to_string())
}

fn body(template: &str, data: &str) -> Result<String, String> {
    render(json!({"body": template}), data).map(|rendering| rendering.body.unwrap())
}

#[test]
fn the_language_means_what_it_does_in_minijinja() {
    let data = json!({"a": " Ana <Lú> ", "n": 7, "zero": 0, "no": null, "list": [1, 2, 3], "none": [], "map": {"x": 1, "y z": "b"}});
    let mut minijinja = minijinja::Environment::new();
    minijinja.set_auto_escape_callback(|_| minijinja::AutoEscape::Json);
    let expressions = r#"
        d.a; d["map"]['y z']; d.list[0]; d.list[-1]; d.list.1; d.map; event_type; [1, "a", none, true, -2.5, d.list,]
        'it\'s "\u00e9\n' ~ d.n ~ d.a | trim | upper; d.a | lower | replace("a", "--"); d.a | length; d.map | length
        d.list | join(", "); d.list | join; d.list | first; d.list | last; d.n | string; d.a | urlencode
        d.gone | default("x"); d.no | default("x"); d.zero | default("x", true); d.zero or d.a; d.n and d.none
        d.n == 7.0; d.n != "7"; d.n < 10; d.n >= 7; "a" <= "B"; d.gone == 1; not d.n > 7 and d.none or 5
        2 in d.list; "x" not in d.map; "Ana" in d.a; d.n in [1, 7]; 1 if d.gone else 2 if d.list else 3
        d.gone is defined; d.no is none; d.n is not number; d.a is string; d.gone is undefined; (d.n ~ 1) | length"#;
    let expressions =
        expressions.split([';', '\n']).filter(|text| !text.is_empty()).map(|text| format!("{{{{ {text} }}}}"));
    let blocks = [
        "[{% for x in d.list %}[{{ x }},{{ loop.index }},{{ loop.index0 }},{{ loop.first }},{{ loop.length }}]{% if not loop.last %},{% endif %}{% endfor %}]",
        "[{% for k, v in d.map | items %}{{ k }},{{ v }},{% endfor %}{% for k in d.map %}{{ k }},{% endfor %}0]",
        "[{% for x in d.list %}{% for x in d.list %}{{ x }},{% endfor %}{{ x }},{{ loop.index }},{% endfor %}0]",
        "{% for x in d.none %}1{% else %}2{% endfor %}{% if d.zero %}1{% elif d.no %}2{% elif d.a %}3{% else %}4{% endif %}",
        "1 {#- why -#} 2 \n {%- if true -%} \n 3 {{- 4-}} {% endif %}\n",
    ];
    for template in expressions.chain(blocks.map(str::to_owned)) {
        let template = template.replace("d.", "event_data.").replace("d[", "event_data[");
        let theirs = minijinja.render_str(&template, json!({"event_data": data, "event_type": "pix.paid"})).unwrap();
        let ours = body(&template, &data.to_string()).unwrap();
        assert_eq!(ours.parse::<Value>().unwrap(), theirs.parse::<Value>().unwrap(), "{template}");
    }
}

#[test]
fn data_keeps_its_spelling_and_numbers_their_value() {
    let data = r#"{"n":1.10, "big":12345678901234567890123,"s":"\u00e7"}"#;
    let template = r#"[{{ event_data }},"R$ {{ event_data.n }}",{{ event_data.n ~ event_data.s }},{{ event_data.big > 12345678901234567890122 }}]"#;
    assert_eq!(body(template, data).unwrap(), format!(r#"[{data},"R$ 1.10","1.10ç",true]"#));
}

#[test]
fn only_a_body_that_is_not_json_takes_bare_text() {
    let template = parse(json!({"body": "<a>{{ event_data.a | escape | safe }}</a>"})).unwrap();
    let render =
        |content_type| template.render(&event(r#"{"a":"<&>"}"#), Some(content_type)).map(|it| it.body.unwrap());
    assert_eq!(render("text/xml").unwrap(), "<a>&lt;&amp;&gt;</a>");
    assert!(render("Application/Vnd.Api+JSON; charset=utf-8").unwrap_err().english.contains("not be JSON"));
}

#[test]
fn what_could_build_a_large_value_is_refused_when_saved() {
    let deep =
        ["(", "[", "not ", "event_data[", "1 if 1 else "].map(|opening| format!("{{{{ {}", opening.repeat(5000)));
    for (template, cause) in [
        ("{{ 'a' * 9 }}", "no *"),
        ("{{ 9 ** 9 }}", "no *"),
        ("\n{% set a = 1 %}", "line 2, column 7: set is not"),
        ("{% macro a() %}{% endmacro %}", "macro is not"),
        ("{% for a in range(9) %}{% endfor %}", "range is not"),
        ("{% for a in [1, 2] %}{% endfor %}", "over event_data"),
        ("{{ 'a' | indent(9) }}", "indent is not"),
        ("{{ attempt_id }}", "attempt_id is not"),
        ("{% if true %}", "endif"),
        (&"{% if 1 %}".repeat(5000), "levels"),
        (&" ".repeat(SOURCE_BYTES + 1), "at most 65536"),
    ]
    .into_iter()
    .chain(deep.iter().map(|template| (template.as_str(), "levels")))
    {
        let refusal = parse(json!({"body": template})).unwrap_err().to_string();
        assert!(refusal.starts_with("template.body") && refusal.contains(cause), "{template:.50}: {refusal}");
    }
}

#[test]
fn a_costly_template_runs_out_of_steps_or_of_room() {
    let data = json!({"list": vec![0; 100_000], "text": "a".repeat(400_000)}).to_string();
    let in_loop = |inner: &str| format!("{{% for x in event_data.list %}}{inner}{{% endfor %}}");
    for (template, cause) in [
        (in_loop(&in_loop("")), "steps"),
        (in_loop("{% if 'b' in event_data.text %}{% endif %}"), "steps"),
        (in_loop("{% if event_data.list[99999] %}{% endif %}"), "steps"),
        (in_loop("{{ event_data }}"), "2097152 bytes"),
        ("{{ event_data.text | replace('a', event_data.text) }}".into(), "steps"),
        ("{{ event_data.list | join(event_data.text) }}".into(), "steps"),
        (format!("{{{{ 1{} }}}}", " ~ event_data".repeat(4000)), "steps"),
        (format!("{{{{ [{}] }}}}", "event_data,".repeat(4000)), "steps"),
    ] {
        assert!(body(&template, &data).unwrap_err().contains(cause), "{template:.80}");
    }
    let whole_list = format!("[{}0]", in_loop("{{ x }},"));
    assert_eq!(body(&whole_list, &data).unwrap().len(), 200_003);
    let template = parse(json!({"body": whole_list})).unwrap();
    let is_quick =
        |length| template.render_if_quick(&event(&json!({"list": vec![0; length]}).to_string()), None).is_some();
    assert_eq!([is_quick(10), is_quick(5000)], [true, false]);
}

#[test]
fn shift_moves_the_decimal_point_exactly() {
    for (value, places, expected) in [
        ("1050", -2, "10.50"),
        ("5", -2, "0.05"),
        ("0", -2, "0.00"),
        ("-5", -3, "-0.005"),
        ("10.5", 2, "1050"),
        ("1.005", 2, "100.5"),
        ("0.07", 2, "7"),
        (r#""110.00""#, 2, "11000"),
        (r#""007""#, 0, "7"),
        ("1.5E+3", -2, "15"),
        ("25e-1", -1, "0.25"),
        ("12345678901234567890123", -2, "123456789012345678901.23"),
    ] {
        let template = format!("{{{{ event_data.0 | shift({places}) }}}}");
        assert_eq!(body(&template, &format!("[{value}]")).unwrap(), expected, "{value} by {places}");
    }
    for data in [r#"["9,90",2]"#, r#"["",2]"#, "[true,2]", "[1e9999,2]", "[1,101]", "[1,1.5]"] {
        assert!(body("{{ event_data.0 | shift(event_data.1) }}", data).unwrap_err().contains("shift"), "{data}");
    }
}

#[test]
fn only_a_paths_own_text_can_end_it_in_a_slash() {
    let path = |path: &str| render(json!({"path": path}), r#"["a",""]"#).ok().map(|rendering| rendering.path);
    for (template, expected) in [("pix/", "/pix/"), ("/", "/"), ("/{{ event_data.0 }}/", "/a/")] {
        assert_eq!(path(template).as_deref(), Some(expected));
    }
    for template in ["/a/{{ event_data.1 }}", "{{ event_data.1 }}/", "/a//"] {
        assert_eq!(path(template), None, "{template}");
    }
}

#[test]
fn a_template_that_no_event_could_render_is_told_from_one_that_some_could() {
    let check = |part: &str, text: &str| {
        let source = if part == "headers" { json!({part: {"x-a": text}}) } else { json!({part: text}) };
        parse(source).unwrap().check_renders(None).map_err(|invalid| invalid.to_string())
    };
    let many_branches = r#"{% if event_data.a %}"a": 1, {% endif %}"#.repeat(200);
    for (part, text, cause) in [
        ("body", "", "ends before"),
        ("body", r#"{"a": {{ event_data.a }}"#, "ends before"),
        ("body", r#"{"a": {{ event_data.a }},}"#, r#"end of ",}""#),
        ("body", "{'a': 1}", "stops being JSON"),
        ("body", "Aviso: {{ event_data.a }}", "Content-Type"),
        ("body", "[\"a\nb\"]", "stops being JSON"),
        ("body", r#"["a" {{ event_data.a }}]"#, "{{ event_data.a }}"),
        ("body", r#"["\{{ event_data.a }}"]"#, "backslash"),
        ("body", "[{% for x in event_data %}{{ x }},{% endfor %}]", "stops being JSON"),
        ("body", "{% if event_data.a %}[1{% else %}[2{% endif %}", "ends before"),
        ("body", &format!("{{ {many_branches} }}}}"), "stops being JSON"),
        ("body", "{{ event_type.name }}", "event_type.name"),
        ("body", "{{ event_data | upper }}", "event_data | upper"),
        ("body", "{{ event_data.a | shift(0.5) }}", "shift(0.5)"),
        ("body", "{% if event_type > 1 %}1{% else %}2{% endif %}", "always fails"),
        ("path", "/pix?id={{ event_data.a }}", "segment"),
        ("path", "/a/../{{ event_data.a }}", "segment"),
        ("path", "/{{ event_data }}", "{{ event_data }}"),
        ("headers", "a\nb", "control character"),
        ("headers", "{{ [1] }}", "wrong kind"),
    ] {
        let refusal = check(part, text).unwrap_err();
        assert!(refusal.contains("can never be rendered") && refusal.contains(cause), "{text:.80}: {refusal}");
    }
    for (part, text) in [
        ("body", r#"{"a": "Aviso: {{ event_data.a }}", {{ event_type }}: -{{ event_data.b }}.{{ event_data.c }}e2}"#),
        ("body", "[{% for x in event_data %}{{ x }}{% if not loop.last %},{% endif %}{% endfor %}]"),
        ("body", "{% if event_data.a %}[{% endif %}true{% if event_data.a %}]{% endif %}"),
        ("body", "{% if event_data.a %}broken{% else %}null{% endif %}"),
        ("body", "{{ event_type.name | default(1) }}"),
        ("body", &format!(r#"{{ {many_branches} "z": "\u00e9\"" }}"#)),
        ("path", &"{% if event_data.a %}/a{% else %}/b{% endif %}".repeat(40)),
        ("headers", "{{ event_data | length }}"),
    ] {
        assert_eq!(check(part, text), Ok(()), "{text:.80}");
    }
    let text = parse(json!({"body": "Aviso: {{ event_data.a }}"})).unwrap();
    assert_eq!(text.check_renders(Some("text/plain")), Ok(()));
}

fn hostile_text() -> impl Strategy<Value = String> {
    let parts = [
        "\"", "\\", ",", ":", "1", "]", "}", "/", ".", "%2e", "%", "?", "#", "\r\n", "\0", "\u{85}", " ", "ç",
        "{{ 1 }}",
    ];
    prop::collection::vec(select(parts.to_vec()), 0..5).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_data_breaks_out_of_a_json_string(x in hostile_text()) {
        let data = json!({"x": x}).to_string();
        let written = body(r#"["\"\\",{{ event_data.x }},{{ "<" ~ event_data.x }},{{ event_data.x | safe }}]"#, &data).unwrap();
        prop_assert_eq!(written.parse::<Value>().unwrap(), json!(["\"\\", x, format!("<{x}"), x]));
        let quoted = body(r#"["<{{ event_data.x }}>","{{ event_data.x | safe }}{{ event_data }}"]"#, &data).unwrap();
        prop_assert_eq!(quoted.parse::<Value>().unwrap(), json!([format!("<{x}>"), format!("{x}{data}")]));
        prop_assert!(body(r#"["\{{ event_data.x }}"]"#, &data).unwrap_err().contains("backslash"), "it rendered");
    }

    #[test]
    fn no_data_breaks_out_of_a_header(x in hostile_text()) {
        let rendering = render(json!({"headers": {"x-a": "<{{ event_data.x }}>"}}), &json!({"x": x}).to_string());
        let expected = (!x.contains(char::is_control)).then(|| vec![("x-a".to_owned(), format!("<{x}>"))]);
        prop_assert_eq!(rendering.ok().map(|rendering| rendering.headers), expected);
    }

    #[test]
    fn no_data_breaks_out_of_a_path_segment(x in hostile_text(), start in select(&["", "/"][..])) {
        let rendering = render(json!({"path": format!("{start}{{{{ event_data.x }}}}/end")}), &json!({"x": x}).to_string());
        let segments = rendering.ok().map(|rendering| {
            let url = url::Url::parse(&format!("https://a.example/base{}", rendering.path)).unwrap();
            let decoded = |segment| percent_encoding::percent_decode_str(segment).decode_utf8().unwrap().into_owned();
            url.path_segments().unwrap().map(decoded).collect::<Vec<_>>()
        });
        let expected = (!["", ".", ".."].contains(&x.as_str())).then(|| vec!["base".to_owned(), x, "end".to_owned()]);
        prop_assert_eq!(segments, expected);
    }

    #[test]
    fn a_body_is_refused_only_if_it_does_not_render(
        words in prop::collection::vec(select(vec![
            "{ ", "}", "[", "]", ",", ":", "\"", "\"a\"", "\"a\":", "\\", "1", "-", ".", "null", " ", "{{ event_data.0 }}",
        ]), 0..7),
    ) {
        let template = parse(json!({"body": words.concat()})).unwrap();
        let renders = ["[1]", r#"["a"]"#, "[{}]"].iter().any(|data| template.render(&event(data), None).is_ok());
        prop_assert_eq!(template.check_renders(None).is_ok(), renders, "{}", words.concat());
    }

    #[test]
    fn any_text_is_refused_by_name_or_gives_json(
        start in select(&["", "{{", "{{ event_data", "{% for x in event_data %}{{ x", "{% if "][..]),
        words in prop::collection::vec(select("{{ }} {% %} {# - ( ) [ ] . , | ~ ' \" \\ é 1 a x loop is not in if else last join".split(' ').collect::<Vec<_>>()), 0..5),
        end in select(&["", "}}", "}}{% endfor %}", "%}1{% endif %}"][..]),
    ) {
        let template = parse(json!({"body": format!("{start}{}{end}", words.concat())}));
        match template.and_then(|template| template.render(&event(r#"{"a":[1]}"#), None)) {
            Ok(rendering) => prop_assert!(rendering.body.unwrap().parse::<Value>().is_ok()),
            Err(invalid) => prop_assert_eq!(invalid.field, "template.body"),
        }
    }
}
