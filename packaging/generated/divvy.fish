# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_divvy_global_optspecs
    string join \n c/config= l/listen= d/data-dir= h/help V/version
end

function __fish_divvy_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_divvy_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_divvy_using_subcommand
    set -l cmd (__fish_divvy_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c divvy -n "__fish_divvy_needs_command" -s c -l config -d 'A TOML file. Without one, divvy listens on port 1883 of this machine only' -r -F
complete -c divvy -n "__fish_divvy_needs_command" -s l -l listen -d 'Listen here, in place of the file\'s listeners. May be repeated' -r
complete -c divvy -n "__fish_divvy_needs_command" -s d -l data-dir -d 'Where sessions, queues and retained messages are stored' -r -F
complete -c divvy -n "__fish_divvy_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_needs_command" -s V -l version -d 'Print version'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "serve" -d 'Run the broker. This is the default'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "check" -d 'Check a configuration file without starting'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "passwd" -d 'Add, change or delete a user in a password file'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s c -l config -d 'A TOML file. Without one, divvy listens on port 1883 of this machine only' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s l -l listen -d 'Listen here, in place of the file\'s listeners. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s d -l data-dir -d 'Where sessions, queues and retained messages are stored' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand check" -s c -l config -d 'The TOML file to check' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand check" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -l iterations -d 'PBKDF2 iterations [default: 210000, or 10000 for a password of 20 bytes or more]' -r
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -s D -l delete -d 'Remove the user'
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd help" -f -a "serve" -d 'Run the broker. This is the default'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd help" -f -a "check" -d 'Check a configuration file without starting'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd help" -f -a "passwd" -d 'Add, change or delete a user in a password file'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
