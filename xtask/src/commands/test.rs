//! `test`

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use build_tools::ops;
use build_tools::ops::frontend::{names, user_path};
use build_tools::ops::testing::{Expectations, Options, Tree};

use crate::flags::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright test\n  \
    rockwright test rocgdb --prefix ~/rocm --exp gdb.dwarf2 --retries 2 --junit results.xml")]
pub struct TestArgs {
    /// Components to test [default: all in the tree]
    #[arg(value_name = "NAME")]
    components: Vec<String>,
    /// Run only the smoke test of this name; repeat for more
    #[arg(long, value_name = "TEST", conflicts_with_all = ["suite", "exp", "variables"])]
    only: Vec<String>,
    /// Test this installed prefix, which needs no project [default: the build's dist]
    #[arg(long, value_name = "DIR", alias = "output-dir")]
    prefix: Option<PathBuf>,
    /// Take the tests of a prefix from the project's recipes instead of its records
    #[arg(long, requires = "prefix")]
    use_recipes: bool,
    /// Test this Python variant, such as py3.12 or pynone [default: all; for a suite, the newest that starts]
    #[arg(long = "variant", value_name = "VARIANT")]
    variants: Vec<String>,
    /// The C compiler for test programs [env: CC]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The C++ compiler for test programs [env: CXX]
    #[arg(long, value_name = "COMMAND")]
    cxx: Option<String>,
    /// Fail, instead of skipping, what lacks this: gpu, ptrace, python, cc, c++ or a program
    #[arg(long, value_name = "NEED")]
    require: Vec<String>,
    /// Run a failed test or .exp file again, alone and up to N times; one that then passes is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u8,
    /// The limit for one smoke test or .exp file [default: the recipe's, else 60 and 900]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    /// A file of tests that may fail, one a line
    #[arg(long, value_name = "FILE")]
    expected_failures: Vec<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write logs to DIR/<component>/tests [default: <build>/logs, or for a prefix the cache folder]
    #[arg(long, value_name = "DIR")]
    logs: Option<PathBuf>,
    /// Keep the programs and other files that tests made
    #[arg(long)]
    keep: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also run the DejaGnu suite
    #[arg(long, help_heading = "Suite")]
    suite: bool,
    /// Run these folders or .exp files of the suite, with * for any text [default: the recipe's choice]
    #[arg(long, value_name = "PATTERN", help_heading = "Suite")]
    exp: Vec<String>,
    /// Set a Tcl variable of the suite, such as CFLAGS_FOR_TARGET=-gdwarf-4
    #[arg(long = "set", value_name = "NAME=VALUE", help_heading = "Suite")]
    variables: Vec<String>,
}

pub fn test(args: TestArgs, global: &Global, ui: &Ui) -> Result<ExitCode> {
    let variable = |text: &String| match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(names::usage(format!("--set {text}: write NAME=VALUE"))),
    };
    let options = Options {
        components: names::split_choice("component", &args.components)?,
        variants: names::split_choice("variant", &args.variants)?,
        required: names::split_lists(&args.require),
        suite: args.suite || !args.exp.is_empty() || !args.variables.is_empty(),
        files: names::split_lists(&args.exp),
        variables: args.variables.iter().map(variable).collect::<Result<_>>()?,
        expectations: Expectations::load(&args.expected_failures)?,
        cc: args.cc,
        cxx: args.cxx,
        jobs: global.jobs(),
        retries: args.retries,
        timeout: args.timeout.map(|seconds| Duration::from_secs(seconds.get().into())),
        logs: args.logs.as_deref().map(user_path).transpose()?,
        junit: args.junit.as_deref().map(user_path).transpose()?,
        keep: args.keep,
    };
    let mut tree = match args.prefix.as_deref().map(user_path).transpose()? {
        Some(prefix) if args.use_recipes => Tree::by_recipes(prefix, &global.project_with_recipes()?)?,
        Some(prefix) => Tree::installed(prefix)?,
        None => {
            let project = global.project_with_recipes()?;
            Tree::dist(&project, &global.layout(&project)?)?
        }
    };
    if !args.only.is_empty() {
        tree.keep_tests(&options.components, &names::split_choice("test", &args.only)?)?;
    }
    let results = ops::test(&tree, &options, ui)?;
    if args.json {
        ui.json(&results)?;
    } else {
        ui.result(&results.text())?;
    }
    Ok(ExitCode::from(u8::from(results.counts.failed > 0)))
}
