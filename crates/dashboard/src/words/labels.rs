//! The API's fields, as the pages name them.

use crate::request::visit::Visit;

/// The API's name, then the label in each language.
const LABELS: &[(&str, &str, &str)] = &[
    ("action", "Action", "Ação"),
    ("actor", "Who", "Quem"),
    ("alias", "Alias", "Apelido"),
    ("allow_short_secret", "Allow it as few as 8 characters", "Permitir que tenha só 8 caracteres"),
    ("audience", "Audience", "Público-alvo"),
    ("auth", "Authentication", "Autenticação"),
    ("body", "Body", "Corpo"),
    ("ca_pem", "Trusted certificates", "Certificados confiáveis"),
    ("catch_up_seconds", "Catch up every", "Recuperar a cada"),
    ("certificate", "Certificate", "Certificado"),
    ("certificate_pem", "Certificate", "Certificado"),
    ("certificate_urls", "The certificate's URLs", "URLs do certificado"),
    ("channels", "Channels", "Canais"),
    ("client_certificate", "Client certificate", "Certificado de cliente"),
    ("client_id", "Client ID", "ID do cliente"),
    ("client_secret", "Client secret", "Segredo do cliente"),
    ("created_after", "From", "De"),
    ("created_before", "To", "Até"),
    ("cursor", "Page", "Página"),
    ("description", "Description", "Descrição"),
    ("disabled", "Disabled", "Desativado"),
    ("endpoint_key", "Endpoint key", "Chave do endpoint"),
    ("event_channels", "The event's channels", "Canais do evento"),
    ("event_data", "The event's data", "Dados do evento"),
    ("event_id", "Event ID", "ID do evento"),
    ("event_type", "Event type", "Tipo de evento"),
    ("event_types", "Event types", "Tipos de evento"),
    ("example", "Example", "Exemplo"),
    ("filter", "Filter", "Filtro"),
    ("headers", "Headers", "Cabeçalhos"),
    ("http2", "HTTP/2", "HTTP/2"),
    ("item_id", "Item ID", "ID do item"),
    ("language", "Language", "Idioma"),
    ("legacy_tls", "Old TLS", "TLS antigo"),
    ("max_in_flight", "Most attempts at once", "Máximo de tentativas simultâneas"),
    ("name", "Name", "Nome"),
    ("notice_emails", "E-mail addresses", "Endereços de e-mail"),
    ("oauth2", "OAuth 2.0", "OAuth 2.0"),
    ("ordered", "In order", "Em ordem"),
    ("ordering_key", "Ordering key", "Chave de ordenação"),
    ("overlap_seconds", "Seconds of overlap", "Segundos de sobreposição"),
    ("parameters", "More parameters", "Outros parâmetros"),
    ("path", "Path", "Caminho"),
    ("private_key_pem", "Private key", "Chave privada"),
    ("profile", "Profile", "Perfil"),
    ("q", "Free text", "Texto livre"),
    ("rate_limit", "Most attempts a second", "Máximo de tentativas por segundo"),
    ("reason", "Reason", "Motivo"),
    ("recommended_action", "Recommended action", "Ação recomendada"),
    ("remove_certificate", "Remove the present certificate", "Remover o certificado atual"),
    ("remove_headers", "Remove the present headers", "Remover os cabeçalhos atuais"),
    ("remove_oauth2", "Stop using OAuth", "Deixar de usar OAuth"),
    ("retention", "Retention", "Retenção"),
    ("scope", "Scope", "Escopo"),
    ("secret", "Signing secret", "Segredo de assinatura"),
    ("sequence", "Sequence", "Sequência"),
    ("signing", "Signing", "Assinatura"),
    ("status", "Status", "Status"),
    ("target", "Object", "Objeto"),
    ("template", "Template", "Modelo"),
    ("tenant_key", "Tenant key", "Chave do tenant"),
    ("title_case_headers", "Header names as X-Api-Token", "Nomes de cabeçalho como X-Api-Token"),
    ("token_url", "Token URL", "URL do token"),
    ("url", "URL", "URL"),
    ("webhook_key", "Webhook key", "Chave do webhook"),
];

pub(crate) fn is_field(name: &str) -> bool {
    LABELS.iter().any(|(known, ..)| *known == name)
}

impl Visit {
    /// A name that has no label stays as it is.
    pub fn label<'a>(&self, name: &'a str) -> &'a str {
        let known = LABELS.iter().find(|(known, ..)| *known == name);
        known.map_or(name, |(_, english, portuguese)| self.t(english, portuguese))
    }
}
