//! Parameters that are one of a few words, and the optional steps that they switch on.

use super::{Recipe, RecipeError, Step};

impl Recipe {
    pub(super) fn is_on(&self, step: &Step) -> bool {
        step.when.iter().all(|(name, word)| self.parameters()[name].as_str() == Some(word))
    }

    /// Refuses a value that a parameter with choices cannot have.
    pub(super) fn check_choice(&self, name: &str, value: &toml::Value) -> Result<(), String> {
        match self.file.choices.get(name) {
            Some(words) if !words.iter().any(|word| value.as_str() == Some(word)) => {
                Err(format!("`{name}` cannot be {value}; its choices are {}", words.join(", ")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_choices(&self) -> Result<(), RecipeError> {
        for name in self.file.choices.keys() {
            let value =
                self.parameters().get(name).ok_or(format!("there is no parameter `{name}`"));
            let checked = value.and_then(|value| self.check_choice(name, value));
            checked.map_err(|cause| self.error("[choices]", cause))?;
        }
        let sampled = || self.file.prepare.values.values().map(|value| &*value.input);
        for (name, step) in self.file.tiles.steps.iter().chain(&self.file.prepare.steps) {
            let refuse = |cause| self.error(&format!("step `{name}`"), cause);
            for (parameter, word) in &step.when {
                if !self.file.choices.contains_key(parameter) {
                    return Err(refuse(format!("`when` needs `{parameter}` under [choices]")));
                } else if sampled().chain([self.final_step()]).any(|last| last == name) {
                    return Err(refuse("a stage's last step cannot be optional".into()));
                }
                self.check_choice(parameter, &word.as_str().into()).map_err(refuse)?;
            }
        }
        Ok(())
    }
}
