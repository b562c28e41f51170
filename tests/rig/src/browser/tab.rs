//! What a person does in one tab, and what the browser reports of it.

use std::{env, fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::Browser;
use crate::eventually;

/// Names of keys, with their codes and the text that they enter.
const KEYS: &[(&str, u32, &str)] = &[
    ("Backspace", 8, ""),
    ("Tab", 9, ""),
    ("Enter", 13, "\r"),
    ("Escape", 27, ""),
    ("ArrowLeft", 37, ""),
    ("ArrowUp", 38, ""),
    ("ArrowRight", 39, ""),
    ("ArrowDown", 40, ""),
];

pub struct Tab<'a> {
    browser: &'a Browser,
    session: String,
}

impl<'a> Tab<'a> {
    pub(super) fn new(browser: &'a Browser, session: &str) -> Self {
        let session = session.to_owned();
        let tab = Self { browser, session };
        for domain in ["Page", "Runtime", "Log", "Network"] {
            tab.call(&format!("{domain}.enable"), &json!({}));
        }
        let enabled = json!({"enabled": true});
        tab.call("Emulation.setFocusEmulationEnabled", &enabled);
        tab.set_viewport(1200, 800);
        tab.set_dark(false);
        tab
    }

    /// Any command of the Chrome `DevTools` protocol.
    pub fn call(&self, method: &str, parameters: &Value) -> Value {
        let result = self.browser.call(Some(&self.session), method, parameters);
        result.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    pub fn set_viewport(&self, width: u32, height: u32) {
        let metrics = json!({
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600,
        });
        self.call("Emulation.setDeviceMetricsOverride", &metrics);
    }

    pub fn set_dark(&self, dark: bool) {
        let scheme = if dark { "dark" } else { "light" };
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", &features);
    }

    /// Whether pages' own scripts run. [`Self::eval`] works regardless.
    pub fn set_scripts(&self, enabled: bool) {
        let disabled = json!({"value": !enabled});
        self.call("Emulation.setScriptExecutionDisabled", &disabled);
    }

    pub fn goto(&self, url: &str) {
        self.loading(|| {
            let result = self.call("Page.navigate", &json!({"url": url}));
            assert!(result["errorText"].is_null(), "{url}: {result}");
        });
    }

    /// Does something that loads a page, and waits for that page.
    pub fn loading(&self, act: impl FnOnce()) {
        self.eval("window.isFormerPage = true");
        act();
        self.wait_for("!window.isFormerPage && document.readyState === 'complete'");
    }

    /// Clicks a link or a form's button, and waits for the page that follows.
    pub fn follow(&self, selector: &str) {
        self.loading(|| self.click(selector));
    }

    /// With the mouse, so it fails to act on what is covered or hidden.
    pub fn click(&self, selector: &str) {
        let middle = self.eval(&format!(
            "{{ const element = {}; element.scrollIntoView({{block: 'center', behavior: 'instant'}});
               const box = element.getClientRects()[0];
               ({{x: box.x + box.width / 2, y: box.y + box.height / 2}}) }}",
            first(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({
                "type": kind, "x": middle["x"], "y": middle["y"], "button": "left", "clickCount": 1,
            });
            self.call("Input.dispatchMouseEvent", &event);
        }
    }

    /// Enters text where the focus is.
    pub fn type_text(&self, text: &str) {
        self.call("Input.insertText", &json!({"text": text}));
    }

    /// A character, or a key such as `Enter`, `Tab` or `ArrowDown`.
    pub fn press(&self, key: &str) {
        let named = KEYS.iter().find(|(name, ..)| *name == key);
        let (code, text) = named.map_or((0, key), |&(_, code, text)| (code, text));
        let mut event = json!({"key": key, "windowsVirtualKeyCode": code, "text": text});
        for kind in ["keyDown", "keyUp"] {
            event["type"] = json!(kind);
            self.call("Input.dispatchKeyEvent", &event);
        }
    }

    /// The value of a JavaScript expression, as JSON.
    pub fn eval(&self, expression: &str) -> Value {
        let result = self.try_eval(expression);
        result.unwrap_or_else(|error| {
            let page =
                self.try_eval("location.href + ' ' + document.body.innerText.slice(0, 2000)");
            panic!("{expression}: {error}\non {page:?}")
        })
    }

    fn try_eval(&self, expression: &str) -> Result<Value, Value> {
        let asked = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let session = Some(self.session.as_str());
        let mut answer = self.browser.call(session, "Runtime.evaluate", &asked)?;
        match answer["exceptionDetails"].take() {
            Value::Null => Ok(answer["result"]["value"].take()),
            thrown => Err(thrown),
        }
    }

    /// Waits until a JavaScript expression is true, also across a change of page.
    pub fn wait_for(&self, condition: &str) {
        let holds = format!("Boolean({condition})");
        eventually(condition, || {
            (self.try_eval(&holds) == Ok(Value::Bool(true))).then_some(())
        });
    }

    pub fn url(&self) -> String {
        string(&self.eval("location.href"))
    }

    /// The first match's text as it is shown, with each run of white space as one space.
    pub fn text(&self, selector: &str) -> String {
        let shown = format!("{}.innerText.replace(/\\s+/g, ' ').trim()", first(selector));
        string(&self.eval(&shown))
    }

    /// How many matches are shown.
    pub fn count(&self, selector: &str) -> usize {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let count = self.eval(&format!("{all}.filter(e => e.checkVisibility()).length"));
        serde_json::from_value(count).expect("a number")
    }

    /// Saves the whole page as `NAME.png` in the folder `$RUNPRINT_TEST_SCREENSHOTS`, if that is set.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = env::var_os("RUNPRINT_TEST_SCREENSHOTS") else {
            return;
        };
        let clip = self.eval(
            "({x: 0, y: 0, scale: 1, width: document.documentElement.scrollWidth,
               height: Math.min(document.documentElement.scrollHeight, 6000)})",
        );
        let asked = json!({"clip": clip, "captureBeyondViewport": true});
        let picture = string(&self.call("Page.captureScreenshot", &asked)["data"]);
        fs::create_dir_all(&folder).expect("make a folder");
        let path = Path::new(&folder).join(format!("{name}.png"));
        fs::write(path, STANDARD.decode(picture).expect("base64")).expect("write a screenshot");
    }

    /// The URL of everything that pages have asked for so far, blocked or not.
    pub fn requests(&self) -> Vec<String> {
        self.reported(|method, event| {
            let url =
                (method == "Network.requestWillBeSent").then(|| string(&event["request"]["url"]));
            // The icons of the browser's own controls come from nowhere.
            url.filter(|url| !url.starts_with("data:"))
        })
    }

    /// Violations of the content security policy, other errors and warnings, and exceptions, so
    /// far. A response's status is none of these.
    pub fn problems(&self) -> Vec<String> {
        self.reported(|method, event| match method {
            "Runtime.exceptionThrown" => Some(event["exceptionDetails"].to_string()),
            "Log.entryAdded" => {
                let entry = &event["entry"];
                let is_grave = entry["level"] == "error" || entry["level"] == "warning";
                (is_grave && entry["source"] != "network").then(|| string(&entry["text"]))
            }
            _ => None,
        })
    }

    fn reported(&self, pick: impl Fn(&str, &Value) -> Option<String>) -> Vec<String> {
        // Events are read while an answer is waited for.
        self.eval("0");
        let events = self.browser.events.borrow();
        let own = events.iter().filter(|e| e["sessionId"] == *self.session);
        own.filter_map(|event| pick(event["method"].as_str()?, &event["params"]))
            .collect()
    }
}

fn first(selector: &str) -> String {
    format!("document.querySelector({})", json!(selector))
}

fn string(value: &Value) -> String {
    let text = value.as_str();
    text.unwrap_or_else(|| panic!("{value} is no text"))
        .to_owned()
}
