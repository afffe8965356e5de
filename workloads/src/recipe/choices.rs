//! Parameters that are one of a few words, and the optional steps that they switch on.

use super::{Fault, Place, Recipe, RecipeError, Step, advice};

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
            let refuse = |fault| self.error(Place::Table("choices"), fault);
            let Some(value) = self.parameters().get(name) else {
                let advice = advice(name, self.parameters().keys().map(String::as_str));
                return Err(refuse(Fault::key(
                    &[name],
                    format!("there is no parameter `{name}`{advice}"),
                )));
            };
            let blame = |cause| refuse(Fault::value(&[name], cause).through(Some(name)));
            self.check_choice(name, value).map_err(blame)?;
        }
        let sampled = || self.file.prepare.values.values().map(|value| &*value.input);
        for (name, step) in self.file.tiles.steps.iter().chain(&self.file.prepare.steps) {
            for (parameter, word) in &step.when {
                let refuse = |cause: String| {
                    self.error(Place::Step(name), Fault::key(&["when", parameter], cause))
                };
                if !self.file.choices.contains_key(parameter) {
                    let advice = advice(parameter, self.file.choices.keys().map(String::as_str));
                    return Err(refuse(format!(
                        "`when` needs `{parameter}` under [choices]{advice}"
                    )));
                } else if sampled().chain([self.final_step()]).any(|last| last == name) {
                    return Err(refuse("a stage's last step cannot be optional".into()));
                }
                self.check_choice(parameter, &word.as_str().into()).map_err(refuse)?;
            }
        }
        Ok(())
    }
}
