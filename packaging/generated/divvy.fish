# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_divvy_global_optspecs
    string join \n c/config= l/listen= d/data-dir= set= h/help V/version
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
complete -c divvy -n "__fish_divvy_needs_command" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_needs_command" -s V -l version -d 'Print version'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "serve" -d 'Run the broker. This is the default'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "check" -d 'Check a configuration file without starting'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "passwd" -d 'Add, change or delete a user in a password file'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "import" -d 'Make a configuration and a data folder from another broker\'s'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "status" -d 'Show how the running broker is doing'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "health" -d 'Fail unless the running broker, or this node of a cluster, is healthy'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "reload" -d 'Have the running broker read its files again, and report whether it took them'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "backup" -d 'Copy the running broker\'s data to a folder, without stopping it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "groups" -d 'List share groups, look into one, or steer it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "clients" -d 'List clients, look at one, or end its connection or session'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "trace" -d 'Print the packets of a client or a topic as they pass'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "quota" -d 'Show what a user has of its quota'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "users" -d 'List the running broker\'s users, look at one, add or change one, or remove it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "bans" -d 'List who is kept out, ban a client id, a user or a network, or lift a ban'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "tokens" -d 'List the API tokens with less power than admin.token, make one, or remove it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "retained" -d 'List retained messages, show one, or delete it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "scheduled" -d 'List the messages that were published to $delayed/, or delete them'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "exchanges" -d 'List exchanges, declare one, or remove it'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "cluster" -d 'List the nodes of the cluster, move its lead, or set one up'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "spout" -d 'Send messages to an address'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "drain" -d 'Receive messages from an address, and print a line for each'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "work" -d 'Run a command for each job of a share group'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "dashboard" -d 'Print a link that opens the dashboard and signs in'
complete -c divvy -n "__fish_divvy_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s c -l config -d 'A TOML file. Without one, divvy listens on port 1883 of this machine only' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s l -l listen -d 'Listen here, in place of the file\'s listeners. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s d -l data-dir -d 'Where sessions, queues and retained messages are stored' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand serve" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand serve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand check" -s c -l config -d 'The TOML file to check' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand check" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand check" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -l iterations -d 'PBKDF2 iterations [default: 210000, or 10000 for a password of 20 bytes or more]' -r
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -s D -l delete -d 'Remove the user'
complete -c divvy -n "__fish_divvy_using_subcommand passwd" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand import; and not __fish_seen_subcommand_from mosquitto help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand import; and not __fish_seen_subcommand_from mosquitto help" -f -a "mosquitto" -d 'Import the settings, logins, retained messages and sessions of a stopped Mosquitto'
complete -c divvy -n "__fish_divvy_using_subcommand import; and not __fish_seen_subcommand_from mosquitto help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from mosquitto" -l to -d 'A new or empty folder for divvy.toml, the files that it names, and the data' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from mosquitto" -l root -d 'Look for the configuration\'s absolute paths under this folder, as for a container\'s' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from mosquitto" -l accept-gaps -d 'Import a mosquitto.db from which whole records seem to be missing'
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from mosquitto" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from help" -f -a "mosquitto" -d 'Import the settings, logins, retained messages and sessions of a stopped Mosquitto'
complete -c divvy -n "__fish_divvy_using_subcommand import; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand status" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand status" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand status" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand status" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand status" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand health" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand health" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand health" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand health" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand health" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand reload" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand reload" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand reload" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand reload" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand reload" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand backup" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand backup" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand backup" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand backup" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand backup" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "show" -d 'Show a group, and how fast each member works'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "peek" -d 'List the first 20 waiting or delayed messages, and leave them there'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "job" -d 'Show one waiting, delayed or dead job, with its whole payload'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "pause" -d 'Stop dealing messages. The group goes on collecting them'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "resume" -d 'Deal messages again'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "purge" -d 'Delete the waiting and delayed messages, or the dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "dead" -d 'List the first 20 dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "replay" -d 'Move dead letters to the back of the backlog'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "add" -d 'Keep a group, so that it collects messages even with no member'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "remove" -d 'Stop keeping a group, and delete its waiting messages and dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and not __fish_seen_subcommand_from show peek job pause resume purge dead replay add remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from show" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from show" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from peek" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -l raw -d 'Print only the payload, byte for byte'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from job" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from pause" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from pause" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from pause" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from pause" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from pause" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from resume" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from resume" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from resume" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from resume" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -l id -d 'Only the job with this id. It can be given more than once' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -s s -l search -d 'Only those whose topic, payload or reason contains this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -l dead -d 'Delete the dead letters, and not the waiting messages'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from purge" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from dead" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -l id -d 'Only the job with this id. It can be given more than once' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -s s -l search -d 'Only those whose topic, payload or reason contains this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from replay" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from add" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from add" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from add" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from add" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show a group, and how fast each member works'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "peek" -d 'List the first 20 waiting or delayed messages, and leave them there'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "job" -d 'Show one waiting, delayed or dead job, with its whole payload'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "pause" -d 'Stop dealing messages. The group goes on collecting them'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "resume" -d 'Deal messages again'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "purge" -d 'Delete the waiting and delayed messages, or the dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "dead" -d 'List the first 20 dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "replay" -d 'Move dead letters to the back of the backlog'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "add" -d 'Keep a group, so that it collects messages even with no member'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Stop keeping a group, and delete its waiting messages and dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand groups; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l state -d 'List only those in this state' -r -f -a "connected\t''
offline\t''"
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l node -d 'List only those that are connected to this node of a cluster' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l user -d 'List only those of this user. \'\' stands for anonymous clients' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l address -d 'List only those from this IP address, or from a network such as 10.0.0.0/24' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "show" -d 'Show a client, its subscriptions, and why it last left or was refused'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "departures" -d 'List the last connections that have ended, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "refusals" -d 'List the last connections that were refused, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "kick" -d 'End a client\'s connection. A stored session stays'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "forget" -d 'End a client\'s session, with its subscriptions and waiting messages'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and not __fish_seen_subcommand_from show departures refusals kick forget help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from show" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from show" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -l user -d 'List only those of this user. \'\' stands for anonymous clients' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -l address -d 'List only those from this IP address, or from a network such as 10.0.0.0/24' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from departures" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -l user -d 'List only those of this user. \'\' stands for anonymous clients' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -l address -d 'List only those from this IP address, or from a network such as 10.0.0.0/24' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from refusals" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from kick" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from kick" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from kick" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from kick" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from kick" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from forget" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show a client, its subscriptions, and why it last left or was refused'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "departures" -d 'List the last connections that have ended, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "refusals" -d 'List the last connections that were refused, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "kick" -d 'End a client\'s connection. A stored session stays'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "forget" -d 'End a client\'s session, with its subscriptions and waiting messages'
complete -c divvy -n "__fish_divvy_using_subcommand clients; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand trace" -l client -d 'Every packet to and from this client. It need not be connected yet' -r
complete -c divvy -n "__fish_divvy_using_subcommand trace" -l topic -d 'Only the PUBLISH packets whose topic matches this filter' -r
complete -c divvy -n "__fish_divvy_using_subcommand trace" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand trace" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand trace" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand trace" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand trace" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand quota" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand quota" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand quota" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand quota" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand quota" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -f -a "add" -d 'Add a user, or change one. The password is asked for, or is the first line of the input'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -f -a "show" -d 'Show a user\'s ACL lines and sessions'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -f -a "remove" -d 'Remove a user, disconnect its clients and end their sessions'
complete -c divvy -n "__fish_divvy_using_subcommand users; and not __fish_seen_subcommand_from add show remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l hash -d 'Take this hash, as from a password file' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -s a -l acl -d 'What it may do, such as \'topic write pumps/7/#\'. May be repeated, and replaces its lines' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l acl-file -d 'Read its ACL lines from this file' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -s g -l generate -d 'Generate a password, and print it this once'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l keep-password -d 'Change only the ACL lines'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l no-acl -d 'Take its lines away. The broker\'s ACL file then decides, and without one it may do anything'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from show" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from show" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -l forget -d 'Forget the name too, so that its certificates and tokens log in like any others'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from help" -f -a "add" -d 'Add a user, or change one. The password is asked for, or is the first line of the input'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show a user\'s ACL lines and sessions'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Remove a user, disconnect its clients and end their sessions'
complete -c divvy -n "__fish_divvy_using_subcommand users; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -f -a "add" -d 'Disconnect clients and keep them out. Their stored sessions stay'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -f -a "remove" -d 'Lift a ban'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and not __fish_seen_subcommand_from add remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l client -d 'A client id' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l user -d 'A user, however it logs in' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l network -d 'An address, or a network such as 192.0.2.0/24' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l for -d 'How long, such as 30m or 7d [default: until it is removed]' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l reason -d 'A note for operators. The clients are not told' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -l client -d 'A client id' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -l user -d 'A user, however it logs in' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -l network -d 'An address, or a network such as 192.0.2.0/24' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from help" -f -a "add" -d 'Disconnect clients and keep them out. Their stored sessions stay'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Lift a ban'
complete -c divvy -n "__fish_divvy_using_subcommand bans; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -f -a "add" -d 'Make a token, and print it this once'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -f -a "remove" -d 'Remove a token. It stops working at once'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and not __fish_seen_subcommand_from add remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -l role -d 'What it may do: look at the broker and change nothing, or manage users and nothing else' -r -f -a "read\t''
users\t''"
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from remove" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from remove" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from remove" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from remove" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from help" -f -a "add" -d 'Make a token, and print it this once'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Remove a token. It stops working at once'
complete -c divvy -n "__fish_divvy_using_subcommand tokens; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -a "show" -d 'Show a topic\'s retained message'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -a "delete" -d 'Delete a topic\'s retained message. Subscribers are not told'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and not __fish_seen_subcommand_from show delete help" -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -l raw -d 'Print only the payload, byte for byte'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from delete" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show a topic\'s retained message'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from help" -f -a "delete" -d 'Delete a topic\'s retained message. Subscribers are not told'
complete -c divvy -n "__fish_divvy_using_subcommand retained; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -a "delete" -d 'Delete scheduled messages by their ids'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -a "purge" -d 'Delete all scheduled messages, or those that match'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and not __fish_seen_subcommand_from delete purge help" -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from delete" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -s s -l search -d 'Only those whose topic or payload contains this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -s y -l yes -d 'Do not ask first'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from purge" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from help" -f -a "delete" -d 'Delete scheduled messages by their ids'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from help" -f -a "purge" -d 'Delete all scheduled messages, or those that match'
complete -c divvy -n "__fish_divvy_using_subcommand scheduled; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -s s -l search -d 'List only those that contain this text' -r
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -s n -l limit -d 'List at most this many' -r
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -f -a "add" -d 'Declare an exchange. It outlasts restarts'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -f -a "remove" -d 'Undo a declaration. No message is lost, and subscriptions stay as they are'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and not __fish_seen_subcommand_from add remove help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from add" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from add" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from add" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from add" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from remove" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from remove" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from remove" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from remove" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from help" -f -a "add" -d 'Declare an exchange. It outlasts restarts'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from help" -f -a "remove" -d 'Undo a declaration. No message is lost, and subscriptions stay as they are'
complete -c divvy -n "__fish_divvy_using_subcommand exchanges; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -f -a "handover" -d 'Move the lead to a standby. Clients reconnect, as after a restart'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -f -a "init" -d 'Write the files of NATS and divvy for a new cluster, with new secrets'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -f -a "seed" -d 'Copy a stopped single broker\'s data into a new cluster, before any of its nodes has run'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -f -a "leave" -d 'Take a stopped node\'s data folder out of its cluster, so that it opens alone'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and not __fish_seen_subcommand_from handover init seed leave help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from handover" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from handover" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -l to -d 'A new or empty folder. It gets a folder for each node' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -l name -d 'The name of the cluster, and of its stream' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from init" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from seed" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from seed" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from seed" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from seed" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from seed" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from leave" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from leave" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from leave" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from leave" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from leave" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "handover" -d 'Move the lead to a standby. Clients reconnect, as after a restart'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "init" -d 'Write the files of NATS and divvy for a new cluster, with new secrets'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "seed" -d 'Copy a stopped single broker\'s data into a new cluster, before any of its nodes has run'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "leave" -d 'Take a stopped node\'s data folder out of its cluster, so that it opens alone'
complete -c divvy -n "__fish_divvy_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s c -l count -d 'Send this many messages' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s P -l property -d 'Add a property. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s r -l reply-to -d 'Where replies should go' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l delay -d 'Have the broker publish it after this long: seconds, or a time such as 15m' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l priority -d 'From 0 to 9. A group deals higher ones first [default: 4]' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l id -d 'A group takes only one job with this id within its dedup_window' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s b -l broker -d 'HOST[:PORT], or a URL that starts with mqtt://, mqtts://, ws:// or wss://' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s u -l user -d 'Log in as this user' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l password -d 'The password or token. In the environment, other users cannot see it' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s i -l client-id -d 'The MQTT client id [default: made from the link\'s name, else at random]' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l ca -d 'For TLS: trust the certificates in this PEM file, and not the system\'s' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l cert -d 'For TLS: present the certificate in this PEM file' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l key -d 'The private key of --cert' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l config -d 'The broker\'s TOML file. Only create, delete and browse need it, for the admin token' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l data-dir -d 'The broker\'s data folder, in place of --config' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand spout" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand spout" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s t -l timeout -d 'Stop once no message has come for this long' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s c -l count -d 'Stop after this many messages' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s b -l broker -d 'HOST[:PORT], or a URL that starts with mqtt://, mqtts://, ws:// or wss://' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s u -l user -d 'Log in as this user' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l password -d 'The password or token. In the environment, other users cannot see it' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s i -l client-id -d 'The MQTT client id [default: made from the link\'s name, else at random]' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l ca -d 'For TLS: trust the certificates in this PEM file, and not the system\'s' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l cert -d 'For TLS: present the certificate in this PEM file' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l key -d 'The private key of --cert' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l config -d 'The broker\'s TOML file. Only create, delete and browse need it, for the admin token' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l data-dir -d 'The broker\'s data folder, in place of --config' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s f -l forever -d 'Wait for messages for ever'
complete -c divvy -n "__fish_divvy_using_subcommand drain" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand drain" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand work" -s j -l jobs -d 'Run this many jobs at once' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -s b -l broker -d 'HOST[:PORT], or a URL that starts with mqtt://, mqtts://, ws:// or wss://' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -s u -l user -d 'Log in as this user' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -l password -d 'The password or token. In the environment, other users cannot see it' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -s i -l client-id -d 'The MQTT client id [default: made from the link\'s name, else at random]' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -l ca -d 'For TLS: trust the certificates in this PEM file, and not the system\'s' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand work" -l cert -d 'For TLS: present the certificate in this PEM file' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand work" -l key -d 'The private key of --cert' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand work" -l config -d 'The broker\'s TOML file. Only create, delete and browse need it, for the admin token' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand work" -l data-dir -d 'The broker\'s data folder, in place of --config' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand work" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand work" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand dashboard" -s c -l config -d 'The broker\'s TOML file [default: your own running broker, else /etc/divvy/divvy.toml]' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand dashboard" -s d -l data-dir -d 'The broker\'s data folder, if it was started with --data-dir' -r -F
complete -c divvy -n "__fish_divvy_using_subcommand dashboard" -l set -d 'Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be repeated' -r
complete -c divvy -n "__fish_divvy_using_subcommand dashboard" -l json -d 'Print JSON'
complete -c divvy -n "__fish_divvy_using_subcommand dashboard" -s h -l help -d 'Print help'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "serve" -d 'Run the broker. This is the default'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "check" -d 'Check a configuration file without starting'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "passwd" -d 'Add, change or delete a user in a password file'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "import" -d 'Make a configuration and a data folder from another broker\'s'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "status" -d 'Show how the running broker is doing'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "health" -d 'Fail unless the running broker, or this node of a cluster, is healthy'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "reload" -d 'Have the running broker read its files again, and report whether it took them'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "backup" -d 'Copy the running broker\'s data to a folder, without stopping it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "groups" -d 'List share groups, look into one, or steer it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "clients" -d 'List clients, look at one, or end its connection or session'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "trace" -d 'Print the packets of a client or a topic as they pass'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "quota" -d 'Show what a user has of its quota'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "users" -d 'List the running broker\'s users, look at one, add or change one, or remove it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "bans" -d 'List who is kept out, ban a client id, a user or a network, or lift a ban'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "tokens" -d 'List the API tokens with less power than admin.token, make one, or remove it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "retained" -d 'List retained messages, show one, or delete it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "scheduled" -d 'List the messages that were published to $delayed/, or delete them'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "exchanges" -d 'List exchanges, declare one, or remove it'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "cluster" -d 'List the nodes of the cluster, move its lead, or set one up'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "spout" -d 'Send messages to an address'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "drain" -d 'Receive messages from an address, and print a line for each'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "work" -d 'Run a command for each job of a share group'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "dashboard" -d 'Print a link that opens the dashboard and signs in'
complete -c divvy -n "__fish_divvy_using_subcommand help; and not __fish_seen_subcommand_from serve check passwd import status health reload backup groups clients trace quota users bans tokens retained scheduled exchanges cluster spout drain work dashboard help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from import" -f -a "mosquitto" -d 'Import the settings, logins, retained messages and sessions of a stopped Mosquitto'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "show" -d 'Show a group, and how fast each member works'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "peek" -d 'List the first 20 waiting or delayed messages, and leave them there'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "job" -d 'Show one waiting, delayed or dead job, with its whole payload'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "pause" -d 'Stop dealing messages. The group goes on collecting them'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "resume" -d 'Deal messages again'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "purge" -d 'Delete the waiting and delayed messages, or the dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "dead" -d 'List the first 20 dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "replay" -d 'Move dead letters to the back of the backlog'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "add" -d 'Keep a group, so that it collects messages even with no member'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from groups" -f -a "remove" -d 'Stop keeping a group, and delete its waiting messages and dead letters'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from clients" -f -a "show" -d 'Show a client, its subscriptions, and why it last left or was refused'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from clients" -f -a "departures" -d 'List the last connections that have ended, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from clients" -f -a "refusals" -d 'List the last connections that were refused, newest first'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from clients" -f -a "kick" -d 'End a client\'s connection. A stored session stays'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from clients" -f -a "forget" -d 'End a client\'s session, with its subscriptions and waiting messages'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from users" -f -a "add" -d 'Add a user, or change one. The password is asked for, or is the first line of the input'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from users" -f -a "show" -d 'Show a user\'s ACL lines and sessions'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from users" -f -a "remove" -d 'Remove a user, disconnect its clients and end their sessions'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from bans" -f -a "add" -d 'Disconnect clients and keep them out. Their stored sessions stay'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from bans" -f -a "remove" -d 'Lift a ban'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from tokens" -f -a "add" -d 'Make a token, and print it this once'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from tokens" -f -a "remove" -d 'Remove a token. It stops working at once'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from retained" -f -a "show" -d 'Show a topic\'s retained message'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from retained" -f -a "delete" -d 'Delete a topic\'s retained message. Subscribers are not told'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from scheduled" -f -a "delete" -d 'Delete scheduled messages by their ids'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from scheduled" -f -a "purge" -d 'Delete all scheduled messages, or those that match'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from exchanges" -f -a "add" -d 'Declare an exchange. It outlasts restarts'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from exchanges" -f -a "remove" -d 'Undo a declaration. No message is lost, and subscriptions stay as they are'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "handover" -d 'Move the lead to a standby. Clients reconnect, as after a restart'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "init" -d 'Write the files of NATS and divvy for a new cluster, with new secrets'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "seed" -d 'Copy a stopped single broker\'s data into a new cluster, before any of its nodes has run'
complete -c divvy -n "__fish_divvy_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "leave" -d 'Take a stopped node\'s data folder out of its cluster, so that it opens alone'
