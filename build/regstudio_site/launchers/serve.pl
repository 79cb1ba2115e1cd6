# Serves the files that files.txt lists, on 127.0.0.1. It needs only what Perl itself comes with.
use strict;
use warnings;
use IO::Socket::INET;

sub content {
    open my $file, "<:raw", $_[0] or return;
    local $/;
    return scalar <$file>;
}

my ($port) = content("launcher/port.txt") =~ /(\d+)/;
my %types = map { split /\t/ } split /\r?\n/, content("launcher/files.txt");
my $address = "http://127.0.0.1:$port/";
my $server = IO::Socket::INET->new(
    LocalAddr => "127.0.0.1", LocalPort => $port, Listen => 64, ReuseAddr => 1,
) or die "Port $port is in use. If the studio is running already, open $address\n"
    . "Otherwise close the program that uses the port, and start again.\n";

sub answer {
    my ($client) = @_;
    my ($path) = (<$client> // "") =~ m{^GET /([^ ?]*)} or return;
    while (my $header = <$client>) { last if $header !~ /\S/ }
    $path =~ s{(^|/)$}{$1index.html};
    my $body = $types{$path} && content("site/$path");
    return print $client "HTTP/1.0 404 Not Found\r\n\r\n" unless defined $body;
    print $client "HTTP/1.0 200 OK\r\nContent-Type: $types{$path}\r\nCache-Control: no-cache\r\n",
        "Content-Length: ", length $body, "\r\n\r\n", $body;
}

$| = 1;
$SIG{CHLD} = "IGNORE";
print "Regression Studio is at $address (closing this window stops it)\n";
unless (fork // 1) {
    no warnings "exec";    # without a desktop, the address above will do
    exec $^O eq "darwin" ? "open" : "xdg-open", $address or exit;
}
while (1) {
    my $client = $server->accept or next;
    next if fork // 1;
    close $server;
    alarm 120;    # browsers open connections that they never use
    answer($client);
    exit;
}
